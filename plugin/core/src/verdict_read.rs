//! A verdict read back from what a sensor or the collector wrote.

use crate::{Basis, ClientStack, FlightKey, Hidden, Reason, Verdict, features, verdict::Label};
use serde::{Deserialize, Deserializer, de};
use std::{borrow::Cow, collections::BTreeMap};

/// A value that its field cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("leafscore.{field} cannot be {value:?}")]
pub struct FieldError {
    field: String,
    value: String,
}

impl Verdict {
    /// Sets one of [`FIELDS`](crate::verdict::FIELDS) from its text, or adds an item to a list.
    /// Names and codes that this release does not know are passed over: a later one may write them.
    pub fn read_field(&mut self, field: &str, value: &str) -> Result<(), FieldError> {
        let refused = || FieldError { field: field.into(), value: value.into() };
        let whole = |most: u32| {
            let number =
                value.trim().parse::<f64>().ok().filter(|&number| number == f64::from(number as u32));
            number.map(|number| number as u32).filter(|&number| number <= most).ok_or_else(refused)
        };
        let label = || Label::from(value).map_err(|_| refused());
        match field {
            "score" => self.score = Some(whole(100)? as u8),
            "anomaly" => self.anomaly = Some(whole(100)? as u8),
            "certificate_bytes" => self.certificate_bytes = Some(whole(u32::MAX)?),
            "certificate" => {
                self.certificate = Some(const_hex::decode_to_array(value).map_err(|_| refused())?)
            }
            "family" => self.family = Some(label()?),
            "maker" => self.maker = Some(label()?),
            "model" => self.model = label()?,
            "basis" => self.basis = Basis::from_code(value),
            "hidden" => self.hidden = Some(Hidden::from_code(value).unwrap_or(Hidden::Incomplete)),
            "certificate_key" => self.certificate_key = FlightKey::from_code(value),
            "client_stack" => self.client_stack = ClientStack::from_code(value),
            "beacon_seconds" => self.beacon_seconds = Some(whole(u32::MAX)?),
            "allowed" => self.allowed = Some(value.into()),
            "findings" => self.findings.push(value.into()),
            "reasons" => _ = Reason::from_code(value).map(|reason| self.reasons.try_push(reason)),
            "anomaly_reasons" => {
                _ = features::find(value)
                    .map(|place| self.anomaly_reasons.try_push(features::all()[place].name))
            }
            _ => {}
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Written<'a> {
    Text(#[serde(borrow)] Cow<'a, str>),
    Number(f64),
    List(Vec<String>),
    Other(de::IgnoredAny),
}

impl<'de> Deserialize<'de> for Verdict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut verdict = Self::default();
        for (field, written) in BTreeMap::<String, Written<'de>>::deserialize(deserializer)? {
            match written {
                Written::Text(text) => verdict.read_field(&field, &text),
                Written::Number(number) => verdict.read_field(&field, &number.to_string()),
                Written::List(items) => items.iter().try_for_each(|item| verdict.read_field(&field, item)),
                Written::Other(_) => Ok(()),
            }
            .map_err(de::Error::custom)?;
        }
        Ok(verdict)
    }
}
