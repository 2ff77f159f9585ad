//! PEM and DER: one certificate, a chain, a bundle, or the output of `openssl s_client`.

use super::{Event, Evidence, MAX_LINE, Record, Visit};
use base64::{Engine, prelude::BASE64_STANDARD};
use leafscore_core::{
    Chain,
    x509::{Certificate, der::Elements, raw_subject},
};
use std::{
    io::{BufRead, Read},
    ops::ControlFlow,
};

/// Gathers each certificate with those after it that name themselves as its issuers.
#[derive(Default)]
struct Chains {
    line: u64,
    chain: Chain,
}

impl Chains {
    fn add(&mut self, line: u64, der: &[u8], visit: &mut Visit<'_>) -> ControlFlow<()> {
        let last = self.chain.iter().last().and_then(Certificate::parse);
        if !last.is_some_and(|last| !last.is_self_issued() && raw_subject(der) == Some(last.issuer.raw)) {
            self.end(visit)?;
            self.line = line;
        }
        self.chain.push(der);
        ControlFlow::Continue(())
    }

    fn end(&mut self, visit: &mut Visit<'_>) -> ControlFlow<()> {
        match std::mem::take(&mut self.chain) {
            chain if chain.is_empty() => ControlFlow::Continue(()),
            chain => visit(Event::Record(Record::new(self.line, Evidence::Whole(chain)))),
        }
    }
}

pub fn read_der(input: &mut dyn Read, visit: &mut Visit<'_>) -> anyhow::Result<ControlFlow<()>> {
    let mut bytes = Vec::new();
    anyhow::ensure!(
        input.take(16 * MAX_LINE as u64).read_to_end(&mut bytes)? < 16 * MAX_LINE,
        "a DER file is limited to 64 MiB"
    );
    let (mut elements, mut chains) = (Elements(&bytes), Chains::default());
    let mut others = 0;
    let flow = elements.by_ref().try_for_each(|element| {
        others += usize::from(
            Certificate::parse(element.raw)
                .is_none_or(|certificate| certificate.not_after.or(certificate.not_before).is_none()),
        );
        if others == 0 { chains.add(0, element.raw, visit) } else { ControlFlow::Continue(()) }
    });
    if flow.is_break() || chains.end(visit).is_break() {
        return Ok(ControlFlow::Break(()));
    }
    anyhow::ensure!(
        others == 0,
        "this DER is not a certificate; convert PKCS #7 or PKCS #12 to PEM with openssl"
    );
    anyhow::ensure!(
        elements.0.trim_ascii().is_empty(),
        "the certificate at byte offset {} is cut short",
        bytes.len() - elements.0.len()
    );
    Ok(flow)
}

/// Blocks of other kinds, private keys above all, are passed over unread.
pub fn read_pem(input: &mut dyn BufRead, visit: &mut Visit<'_>) -> anyhow::Result<ControlFlow<()>> {
    let (mut chains, mut open, mut blocks, mut bytes) =
        (Chains::default(), None::<(u64, String)>, 0, Vec::new());
    let cut_short = |line| Event::BadLine(line, "the certificate is cut short: it has no END line".into());
    for number in 1.. {
        bytes.clear();
        if input.take(MAX_LINE as u64).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        // Splitting at the dashes also reads a block that was pasted onto one line.
        for piece in String::from_utf8_lossy(&bytes).split("-----") {
            let flow = match (
                piece.strip_suffix("CERTIFICATE").and_then(|start| start.split(' ').next()),
                &mut open,
            ) {
                (Some("BEGIN"), _) => open
                    .replace((number, String::new()))
                    .map_or(ControlFlow::Continue(()), |(line, _)| visit(cut_short(line))),
                (Some("END"), Some((line, base64))) => {
                    let (line, decoded) = (*line, BASE64_STANDARD.decode(base64));
                    (open, blocks) = (None, blocks + 1);
                    match decoded {
                        Ok(der) => chains.add(line, &der, visit),
                        Err(_) => visit(Event::BadLine(line, "the certificate is not valid base64".into())),
                    }
                }
                (_, Some((_, base64))) if base64.len() < MAX_LINE => {
                    base64.extend(piece.replace("\\n", "").split_whitespace());
                    continue;
                }
                _ => continue,
            };
            if flow.is_break() {
                return Ok(flow);
            }
        }
    }
    anyhow::ensure!(blocks > 0 || open.is_some(), "there is no CERTIFICATE block");
    Ok(match chains.end(visit) {
        ControlFlow::Continue(()) => {
            open.map_or(ControlFlow::Continue(()), |(line, _)| visit(cut_short(line)))
        }
        stop => stop,
    })
}
