"""Throwaway certificates for the test broker's TLS listeners."""

import datetime
import ipaddress
import uuid
from types import SimpleNamespace

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def write_certificates(folder):
    """An authority, the broker's keystore, a client with an encrypted key, and a self-signed outsider."""
    password = uuid.uuid4().hex
    authority = _issue("authority")
    broker, client, outsider = _issue("broker", authority), _issue("client", authority), _issue("outsider")
    contents = {
        "authority": authority.certificate.public_bytes(PEM),
        "keystore": _key(broker) + broker.certificate.public_bytes(PEM),
        "client_certificate": client.certificate.public_bytes(PEM),
        "client_key": _key(client, password),
        "outsider": _key(outsider) + outsider.certificate.public_bytes(PEM),
    }
    for name, content in contents.items():
        (folder / f"{name}.pem").write_bytes(content)
    return SimpleNamespace(key_password=password, **{name: folder / f"{name}.pem" for name in contents})


def _issue(name, issuer=None):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer = issuer.key if issuer else key
    now = datetime.datetime.now(datetime.UTC)
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.certificate.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=2))
        .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
    )
    return SimpleNamespace(key=key, certificate=builder.sign(signer, hashes.SHA256()))


def _key(identity, password=None):
    encryption = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    return identity.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)
