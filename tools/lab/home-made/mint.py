"""Mints ordinary self-signed certificates with real programs, for training's benign side.

Needs openssl, keytool, certtool, go and the `cryptography` package. Rewrites
../data/home-made.jsonl.gz; the private keys are thrown away.
"""

import base64
import datetime
import gzip
import json
import random
import ssl
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import NameOID

HERE = Path(__file__).parent
LABELS = ("C", "ST", "L", "O", "OU", "CN")
DAYS = (365, 365, 365, 3650, 3650, 730, 90, 1825, 825, 10000, 180)
choose = random.Random(1).choice

Subject = dict[str, str]


def run(folder: Path, *command: str) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def openssl_request(subject: Subject) -> list[str]:
    name = "".join(f"/{label}={value}" for label, value in subject.items())
    key = choose(["rsa:2048", "rsa:2048", "rsa:2048", "rsa:4096"])
    return ["openssl", "req", "-utf8", "-nodes", "-newkey", key, "-keyout", "key.pem", "-subj", name]


def openssl_req(folder: Path, subject: Subject) -> str:
    names = choose([[], [], ["-addext", f"subjectAltName=DNS:{subject['CN']}"]])
    return run(folder, *openssl_request(subject), "-x509", "-days", str(choose(DAYS)), *names)


def openssl_x509(folder: Path, subject: Subject) -> str:
    run(folder, *openssl_request(subject), "-out", "request.pem")
    days = str(choose(DAYS))
    return run(folder, "openssl", "x509", "-req", "-in", "request.pem", "-signkey", "key.pem", "-days", days)


def keytool(folder: Path, subject: Subject) -> str:
    # Its prompts write Unknown where the answer is blank; -dname leaves the attribute out.
    filled = choose([subject, {label: subject.get(label, "Unknown") for label in LABELS}])
    name = ", ".join(f'{label}="{value}"' for label, value in reversed(filled.items()))
    store = ["-keystore", "store.p12", "-storepass", "changeit", "-J-XX:TieredStopAtLevel=1"]
    days = choose([[], ["-validity", str(choose(DAYS))], ["-validity", "365"]])
    run(folder, "keytool", "-genkeypair", "-keyalg", choose(["RSA"] * 5 + ["EC"]), "-dname", name, *days, *store)
    return run(folder, "keytool", "-exportcert", "-rfc", *store)


def certtool(folder: Path, subject: Subject) -> str:
    keys = dict(zip(LABELS, ("country", "state", "locality", "organization", "unit", "cn"), strict=True))
    lines = [f'{keys[label]} = "{value}"' for label, value in subject.items()]
    lines += [f"expiration_days = {choose(DAYS)}", "tls_www_server", "signing_key", "encryption_key"]
    (folder / "template").write_text("\n".join(lines))
    run(folder, "certtool", "--generate-privkey", "--bits", "2048", "--outfile", "key.pem")
    return run(folder, "certtool", "-s", "--load-privkey", "key.pem", "--template", "template")


def go_sample(folder: Path, subject: Subject) -> str:
    source = Path(run(folder, "go", "env", "GOROOT").strip(), "src/crypto/tls/generate_cert.go")
    flags = choose([[], ["-ca"], ["-ecdsa-curve", "P256"], ["-ecdsa-curve", "P384"], ["-ed25519"]])
    run(folder, "go", "run", str(source), "-host", subject["CN"], *flags)
    return (folder / "cert.pem").read_text()


def python_cryptography(_folder: Path, subject: Subject) -> str:
    oids = (
        NameOID.COUNTRY_NAME,
        NameOID.STATE_OR_PROVINCE_NAME,
        NameOID.LOCALITY_NAME,
        NameOID.ORGANIZATION_NAME,
        NameOID.ORGANIZATIONAL_UNIT_NAME,
        NameOID.COMMON_NAME,
    )
    name = x509.Name([x509.NameAttribute(oids[LABELS.index(label)], value) for label, value in subject.items()])
    key = rsa.generate_private_key(65537, 2048)
    now = datetime.datetime.now(datetime.UTC)
    end = now + datetime.timedelta(choose(DAYS))
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now, end)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(subject["CN"])]), critical=False)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def mint(program: Callable[[Path, Subject], str], subject: Subject, group: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        pem = program(Path(folder), subject)
    der = ssl.PEM_cert_to_DER_cert(pem[pem.index(ssl.PEM_HEADER) :].strip())
    row = {
        "label": "benign",
        "kind": "home-made",
        "group": group,
        "source": program.__name__,
        "observed": datetime.datetime.now(datetime.UTC).date().isoformat(),
        "chain": [base64.b64encode(der).decode()],
    }
    return json.dumps(row) + "\n"


def main() -> None:
    others = (openssl_x509, certtool, go_sample, python_cryptography)
    lines = [line for line in (HERE / "subjects.txt").read_text().splitlines() if not line.startswith("#")]
    rows = []
    for number, line in enumerate(lines):
        subject = {label: value for label, value in zip(LABELS, line.split("|"), strict=True) if value}
        rows += [mint(program, subject, line) for program in (openssl_req, keytool, others[number % len(others)])]
    (HERE.parent / "data/home-made.jsonl.gz").write_bytes(gzip.compress("".join(rows).encode(), mtime=0))


if __name__ == "__main__":
    main()
