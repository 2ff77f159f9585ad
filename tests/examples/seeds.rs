//! Writes the fuzzers' first inputs, in a folder for each target.

use leafscore_core::{StoredModel, forest::StoredNode, lexicon::Tables, x509::Certificate};
use leafscore_engine::{EMBEDDED_MODEL, anomaly::Space};
use leafscore_tests::{
    Turns,
    certificates::{SHAPES, benign, malicious, of_shape, pem},
    datagrams, logs,
    net::{Capture, Flow},
    pcapng::{pcapng, secrets},
    prefixed,
    tls::{self, Hello, Server13},
};
use leafscore_wire::Side;
use std::{fs, path::PathBuf};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("name the folder")?);
    let (small, hello) = (of_shape("webrtc-chrome", 0), Hello::new(Some("example.com")).with_alpn(b"h2"));
    let streams = [
        tls::full(&hello, &[&small, &small]),
        tls::after(tls::SMTP, tls::showing(None, &malicious())),
        tls::after(tls::CONNECT, tls::resumed(None)),
        tls::tls13(&hello, 50),
        tls::after(
            &[b">\x05\x01\x02\x01\x01u\x01p\x05\x01\0\x03\x03a.b\x01\xbb", b"<\x05\x02\x01\0"],
            Server13::SMALL.asking_for_client_certificate().answering(&hello),
        ),
        tls::after(&[b">\x04\x01\x01\xbb\0\0\0\x01u\0a.b\0"], tls::resumed_13(&hello)),
    ];
    let udp = [datagrams::dtls(&small, &small, 120), datagrams::quic(&hello, b"12345678", 70)];
    let chain = [small.clone(), b"example.com".into(), b"771,1-2,0-10,29,0".into()]
        .map(|part| (Side::A, part))
        .into();

    let flat = |turns: &Turns| {
        turns.iter().flat_map(|(side, said)| [vec![*side as u8], prefixed(2, said)].concat()).collect()
    };
    let tcp = streams.iter().flat_map(|turns| {
        [Flow::number(0), Flow::number(1).from("[2001:db8::1]:1024").to("[2001:db8::2]:443")]
            .map(|flow| flow.tcp(turns, 300))
    });
    let secret = format!("SERVER_HANDSHAKE_TRAFFIC_SECRET {} {}\n", "07".repeat(32), "ab".repeat(32));
    let captures = tcp.chain(udp.iter().map(|turns| Flow::number(2).udp(turns))).flat_map(|segments| {
        let frames: Vec<_> = segments.iter().map(|segment| segment.frame()).collect();
        [
            Capture::default().add(&segments).bytes.clone(),
            pcapng(1, &secrets(secret.as_bytes()), &frames, false),
        ]
    });

    let der = benign();
    let certificate = Certificate::parse(&der).ok_or("the shape is unreadable")?;
    let ssl = "#fields\tts\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tserver_name\tcert_chain_fps\n1.5\t::1\t1\t10.0.0.1\t443\ta\\x09\tab,cd\n";
    let logs = logs::FORMATS.map(|(_, header, line)| header.to_owned() + &line(1, &certificate));
    let lists = [
        format!("# abuse.ch\n2025-01-01,{},X C&C\n{},a\n# END\n", "ab".repeat(20), "cd".repeat(16)),
        format!("10.0.0.0/8 sni=a issuer=\"É b\" # c\nkey {}\n[::1]:443\n", "ef".repeat(32)),
        format!("issuer;zscore\n\"/O=é\";3,5\nca list\nbenign {}\n", "01".repeat(20)),
    ];
    let shapes = [
        "library = 'go'\nsubject = 'C={country}/O=<{company}|a>/CN={O:slug}.{a-f0-9*2-5}'\ndays = '{#1-99}'\nserial = 'top:64'",
        "library = 'go'\nsubject = 'CN=a'\nissuer = 'O=b'\nkey = 'p256'\nextensions = 'KU!=DS+KE; AKI=named; SKI=8; SAN={CN}+::1'",
    ];

    let seeds: [(&str, Vec<Vec<u8>>); _] = [
        (
            "flight",
            [&[1, 23, 62, 900, 281, 53, 139][..], &[2, 55, 16_400, 90, 297, 85], &[2, 32, 720, 96, 80]]
                .map(tls::numbers)
                .into(),
        ),
        ("tls", streams.iter().map(flat).collect()),
        ("datagrams", udp.iter().map(flat).collect()),
        ("abi", streams.iter().chain(&udp).chain([&chain]).map(flat).collect()),
        ("capture", captures.collect()),
        ("certificate", SHAPES.all.iter().map(|shape| of_shape(&shape.name, 0)).collect()),
        (
            "logs",
            logs.into_iter()
                .chain([ssl.into(), pem(&small)])
                .map(String::into_bytes)
                .chain([small])
                .collect(),
        ),
        ("lists", lists.map(String::into_bytes).into()),
        ("shapes", shapes.map(Vec::from).into()),
        ("stored", stored()?),
    ];
    for (target, inputs) in seeds {
        fs::create_dir_all(folder.join(target))?;
        inputs.iter().zip(0..).try_for_each(|(input, number)| {
            fs::write(folder.join(format!("{target}/seed-{number}")), input)
        })?;
    }
    Ok(())
}

/// A small model and a detector's state, each after the byte that tells the target which it is.
fn stored() -> Result<Vec<Vec<u8>>, Box<dyn std::error::Error>> {
    let mut model = StoredModel::from_bytes(EMBEDDED_MODEL)?;
    let stump = [
        StoredNode::Split { feature: 1, threshold: 0, value: 9 },
        StoredNode::Leaf { value: 250 },
        StoredNode::Leaf { value: 1 },
    ];
    model.forests = model.forests.map(|_| stump.into());
    model.lexicon = Tables { phrases: model.lexicon.phrases[..3].into(), ..Tables::default() };
    model.features.truncate(3);

    let detector = Space::of_certificates().detector();
    for number in 0..502 {
        detector.observe(&detector.locate(&[number as f32 / 502.0; _]), number);
    }
    let state = postcard::to_stdvec(&(1u8, detector.save()))?;
    Ok(vec![
        postcard::to_stdvec(&(0u8, &model))?,
        state[..state.len() - (1 << 17) - 3].into(),
        vec![1, 0, 0, 0, 0],
    ])
}
