//! The analyst's daily tools: triage, exports, the report and the collector.
//! None of it is linked into a sensor.

pub mod collector;
pub mod export;
pub mod report;
pub mod time;
pub mod triage;
