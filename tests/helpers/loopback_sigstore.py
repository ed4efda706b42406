"""A throwaway Sigstore instance on 127.0.0.1, for the unmodified client.

It serves GitHub's token endpoint, a certificate authority with embedded timestamps of certificate
transparency, and a version 1 transparency log. As a script, it keeps its keys in FOLDER, serves on
a fixed port while COMMAND runs, and so lets several runs share one instance.
"""

import base64
import hashlib
import json
import struct
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import jwt
import rfc8785
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding

ISSUER = "https://token.actions.githubusercontent.com"  # only a name; nothing contacts it
WORKFLOW = "acme/skills/.github/workflows/release.yml@refs/heads/main"
SIGNER = f"sigstore:{ISSUER}|https://github.com/{WORKFLOW}"
URL = "http://127.0.0.1:8470"
AMBIENT = {
    "GITHUB_ACTIONS": "true",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "canary-request-token",
    "ACTIONS_ID_TOKEN_REQUEST_URL": f"{URL}/token?api-version=2.0",
}


def text(data):
    return base64.b64encode(data).decode()


def sha256(data):
    return hashlib.sha256(data).digest()


def public(key):
    return key.public_key().public_bytes(
        Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def sign(key, data):
    return key.sign(data, ec.ECDSA(hashes.SHA256()))


def with_length(width, body):
    return len(body).to_bytes(width, "big") + body


def der(tag, body):
    return bytes([tag]) + (b"" if len(body) < 128 else b"\x81") + with_length(1, body)


def extension(oid, value):
    return x509.UnrecognizedExtension(x509.ObjectIdentifier(oid), value)


def as_logged(proposed):
    """Of an envelope, the log keeps only digests and signatures."""
    if proposed["kind"] != "dsse":
        return proposed
    content = proposed["spec"]["proposedContent"]
    envelope = json.loads(content["envelope"])
    parts = {
        "envelopeHash": content["envelope"].encode(),
        "payloadHash": base64.b64decode(envelope["payload"]),
    }
    spec = {
        name: {"algorithm": "sha256", "value": sha256(part).hex()} for name, part in parts.items()
    }
    signature = {"signature": envelope["signatures"][0]["sig"], "verifier": content["verifiers"][0]}
    return {**proposed, "spec": {**spec, "signatures": [signature]}}


class Instance:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.token_key, self.ca_key, self.ct_key, self.log_key = map(
            self._key, ("token", "ca", "ct", "log")
        )
        self.name = x509.Name.from_rfc4514_string("CN=loopback")
        self.config_file = self.folder / "trust.json"
        if not self.config_file.exists():
            root = self._draft(self.name, self.ca_key.public_key(), is_authority=True)
            root = root.add_extension(x509.BasicConstraints(True, None), True).sign(
                self.ca_key, hashes.SHA256()
            )
            (self.folder / "root.pem").write_bytes(root.public_bytes(Encoding.PEM))
            self.config_file.write_text(json.dumps(self._trust_config(root)))

    def _key(self, name):
        file = self.folder / f"{name}.key"
        if not file.exists():
            form = (Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
            file.write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*form))
        return serialization.load_pem_private_key(file.read_bytes(), None)

    def _draft(self, subject, key, *, is_authority):
        start = datetime.now(UTC) - timedelta(seconds=5)
        usage = x509.KeyUsage(
            not is_authority, *[False] * 4, is_authority, is_authority, False, False
        )
        authority = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.ca_key.public_key())
        return (
            x509.CertificateBuilder(
                self.name,
                subject,
                key,
                x509.random_serial_number(),
                start,
                start + timedelta(hours=1),
            )
            .add_extension(usage, True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), False)
            .add_extension(authority, False)
        )

    def _trust_config(self, root):
        always = {"validFor": {"start": "2020-01-01T00:00:00Z"}}
        service = [{"url": URL, "majorApiVersion": 1, "operator": "loopback", **always}]

        def log(key):
            details = {
                "rawBytes": text(public(key)),
                "keyDetails": "PKIX_ECDSA_P256_SHA_256",
                **always,
            }
            return {
                "baseUrl": URL,
                "hashAlgorithm": "SHA2_256",
                "logId": {"keyId": text(sha256(public(key)))},
                "publicKey": details,
            }

        chain = {"certificates": [{"rawBytes": text(root.public_bytes(Encoding.DER))}]}
        subject = {"organization": "loopback", "commonName": "loopback"}
        return {
            "mediaType": "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json",
            "trustedRoot": {
                "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
                "tlogs": [log(self.log_key)],
                "ctlogs": [log(self.ct_key)],
                "certificateAuthorities": [
                    {"subject": subject, "uri": URL, "certChain": chain, **always}
                ],
                "timestampAuthorities": [],
            },
            "signingConfig": {
                "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
                "caUrls": service,
                "rekorTlogUrls": service,
                "oidcUrls": [],
                "tsaUrls": [],
                "rekorTlogConfig": {"selector": "ANY"},
                "tsaConfig": {"selector": "ANY"},
            },
        }

    def token(self, workflow=WORKFLOW, caller=None):
        now = int(time.time())
        claims = {
            "iss": ISSUER,
            "aud": "sigstore",
            "sub": "repo:acme/skills:ref:refs/heads/main",
            "job_workflow_ref": workflow,
            "repository": caller or workflow.partition("/.github/")[0],
        }
        return jwt.encode(
            {**claims, "iat": now, "nbf": now - 5, "exp": now + 300}, self.token_key, "ES256"
        )

    def certificate(self, token, request):
        claims = jwt.decode(token, self.token_key.public_key(), ["ES256"], audience="sigstore")
        key = x509.load_pem_x509_csr(
            base64.b64decode(request["certificateSigningRequest"])
        ).public_key()
        identity = x509.UniformResourceIdentifier(
            f"https://github.com/{claims['job_workflow_ref']}"
        )
        source = f"https://github.com/{claims['repository']}".encode()
        draft = (
            self._draft(x509.Name([]), key, is_authority=False)
            .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.CODE_SIGNING]), False)
            .add_extension(x509.SubjectAlternativeName([identity]), True)
            .add_extension(extension("1.3.6.1.4.1.57264.1.1", ISSUER.encode()), False)
            .add_extension(extension("1.3.6.1.4.1.57264.1.8", der(0x0C, ISSUER.encode())), False)
            .add_extension(extension("1.3.6.1.4.1.57264.1.12", der(0x0C, source)), False)
        )
        # RFC 6962, 3.2: the log signs the certificate as it is without the log's own extension.
        body = draft.sign(self.ca_key, hashes.SHA256()).tbs_certificate_bytes
        now = struct.pack(">Q", int(time.time() * 1000))
        promised = (
            b"\0\0" + now + b"\0\1" + sha256(public(self.ca_key)) + with_length(3, body) + b"\0\0"
        )
        stamp = (
            b"\0"
            + sha256(public(self.ct_key))
            + now
            + b"\0\0\4\3"
            + with_length(2, sign(self.ct_key, promised))
        )
        stamps = extension(
            "1.3.6.1.4.1.11129.2.4.2", der(0x04, with_length(2, with_length(2, stamp)))
        )
        leaf = draft.add_extension(stamps, False).sign(self.ca_key, hashes.SHA256())
        chain = [leaf.public_bytes(Encoding.PEM).decode(), (self.folder / "root.pem").read_text()]
        return {"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}}

    def log_entry(self, proposed):
        """The tree has one other leaf, so that the proof is not empty."""
        leaf, log_id, sibling = (
            rfc8785.dumps(as_logged(proposed)),
            sha256(public(self.log_key)),
            sha256(b"\0other"),
        )
        entry = {
            "body": text(leaf),
            "integratedTime": int(time.time()),
            "logID": log_id.hex(),
            "logIndex": 1,
        }
        root = sha256(b"\1" + sibling + sha256(b"\0" + leaf))
        note = f"127.0.0.1 - 1\n2\n{text(root)}\n"
        checkpoint = (
            f"{note}\n\u2014 127.0.0.1 {text(log_id[:4] + sign(self.log_key, note.encode()))}\n"
        )
        proof = {
            "logIndex": 1,
            "treeSize": 2,
            "rootHash": root.hex(),
            "hashes": [sibling.hex()],
            "checkpoint": checkpoint,
        }
        promise = text(sign(self.log_key, rfc8785.dumps(entry)))
        return {
            sha256(leaf).hex(): {
                **entry,
                "verification": {"inclusionProof": proof, "signedEntryTimestamp": promise},
            }
        }

    def serving(self):
        """The start of a command that runs the rest beside this instance."""
        return [sys.executable, __file__, self.folder]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with (self.server.instance.folder / "logins").open("a") as logins:
            logins.write("login\n")
        self.answer(200, {"value": self.server.instance.token()})

    def do_POST(self):
        instance, request = (
            self.server.instance,
            json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
        )
        if "signingCert" in self.path:
            self.answer(
                201, instance.certificate(self.headers["Authorization"].split()[1], request)
            )
        else:
            self.answer(201, instance.log_entry(request))

    def answer(self, status, content):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(URL.rpartition(":")[2])), Handler)
    server.instance = Instance(sys.argv[1])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.run(sys.argv[2:], check=False).returncode)
