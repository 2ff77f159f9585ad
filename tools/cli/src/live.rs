//! `leafscore live`.

use crate::replay::Packets;
use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Options {
    /// The interface to listen on
    #[arg(long, short, value_name = "NAME")]
    interface: String,

    /// A BPF filter, as tcpdump takes it
    #[arg(long, short, value_name = "EXPRESSION")]
    filter: Option<String>,

    /// See only this host's own traffic
    #[arg(long, short = 'p')]
    no_promiscuous: bool,

    #[command(flatten)]
    packets: Packets,
}

#[cfg(not(feature = "live"))]
pub fn run(_: Options) -> Result<ExitCode> {
    anyhow::bail!("this build cannot capture: install libpcap's headers, and build with `--features live`")
}

#[cfg(feature = "live")]
pub fn run(options: Options) -> Result<ExitCode> {
    use crate::{
        output::{cells::Layout, message},
        source,
    };
    use anyhow::Context;
    use leafscore_engine::Settings;
    use leafscore_input::capture::{Tracker, live::Interface};
    use std::{
        sync::atomic::Ordering::Relaxed,
        time::{Duration, Instant},
    };

    const IDLE_PAUSE: Duration = Duration::from_millis(20);
    /// After a signal, the time for packets that the kernel still holds.
    const DRAIN: Duration = Duration::from_millis(200);
    const REPORT_DROPS_EVERY: Duration = Duration::from_secs(60);

    let mut reading =
        options.packets.records.reading(Settings { is_live: true, ..options.packets.engine.settings()? })?;
    let name = || options.interface.clone();
    let mut interface =
        Interface::open(&options.interface, options.filter.as_deref(), !options.no_promiscuous)
            .with_context(name)?;
    let stop = source::stop_on_signal()?;
    message(&format!("listening on {}", options.interface));

    let mut captured = Ok(());
    let (mut stopped, mut reported, mut known_drops) = (None, Instant::now(), 0);
    let mut feed = |tracker: &mut Tracker, captured: &mut Result<_, _>| {
        let mut goes_on = true;
        while goes_on && tracker.finished().is_empty() {
            match interface.poll() {
                Ok(Some(packet)) => tracker.add(&packet),
                Ok(None) => {
                    std::thread::sleep(IDLE_PAUSE);
                    tracker.advance(jiff::Timestamp::now().as_microsecond());
                }
                Err(error) => *captured = Err(error),
            }
            if reported.elapsed() >= REPORT_DROPS_EVERY {
                reported = Instant::now();
                let drops = interface.counts().map_or(known_drops, |counts| counts.1);
                if std::mem::replace(&mut known_drops, drops) != drops {
                    message(&format!("{drops} packets dropped so far"));
                }
            }
            stopped = stopped.or_else(|| stop.load(Relaxed).then(Instant::now));
            goes_on = captured.is_ok() && stopped.is_none_or(|since| since.elapsed() < DRAIN);
        }
        goes_on
    };
    options.packets.records.print(Layout::Packets, &mut reading, |reading, take, print| {
        reading.interface(|tracker| feed(tracker, &mut captured), take, print)?;
        options.packets.summarize(reading);
        reading.account.inputs.push(name());
        reading.account.problems.extend(captured.as_ref().err().map(ToString::to_string));
        Ok(())
    })?;
    captured.with_context(name)?;
    let (received, dropped) = interface.counts()?;
    message(&format!("{received} packets received, {dropped} dropped"));
    Ok(ExitCode::SUCCESS)
}
