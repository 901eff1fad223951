"""A certificate for loopback, and a node that serves it."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec


def certify(name, key, signer, signer_name, extension):
    def named(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now = datetime.now(UTC)
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(
        named(signer_name), named(name), key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    return builder.add_extension(extension, True).sign(signer, hashes.SHA256()).public_bytes(pem.Encoding.PEM)


def issue(folder, name="ca"):
    """Writes a new authority as NAME.pem, and its certificate for 127.0.0.1 as cert.pem and key.pem."""
    folder.mkdir(parents=True, exist_ok=True)
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    (folder / "cert.pem").write_bytes(certify("node", key, signer, name, loopback))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    )
    authority = folder / f"{name}.pem"
    authority.write_bytes(certify(name, signer, signer, name, x509.BasicConstraints(True, None)))
    return authority


def flags(folder):
    return ["--tls-cert", folder / "cert.pem", "--tls-key", folder / "key.pem"]


def serve(deedlog, *args):
    return deedlog.serve(*args)[1].replace("http:", "https:")
