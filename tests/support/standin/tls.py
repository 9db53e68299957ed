"""A private certificate authority and a server certificate from it."""

import datetime
import ipaddress
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


def _named(text):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _certificate(subject, key, issuer, issuer_key, extension):
    now = datetime.datetime.now(datetime.timezone.utc)
    day = datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        _named(issuer),
        _named(subject),
        key.public_key(),
        x509.random_serial_number(),
        now - day,
        now + day,
    )
    return (
        builder.add_extension(extension, True)
        .sign(issuer_key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


def private_pem(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )


def server_context(ca_file, host):
    """Writes the root's certificate to `ca_file`, and that of the authority between it and the server beside it."""
    root_key, authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    ca_file.write_bytes(_certificate("root", root_key, "root", root_key, x509.BasicConstraints(True, 1)))
    issuing = _certificate("issuing", authority_key, "root", root_key, x509.BasicConstraints(True, 0))
    ca_file.with_name("issuing.pem").write_bytes(issuing)
    chain = ca_file.with_name("server.pem")
    addresses = [x509.IPAddress(ipaddress.ip_address("127.0.0.1"))] if host == "localhost" else []
    names = x509.SubjectAlternativeName([x509.DNSName(host), *addresses])
    chain.write_bytes(private_pem(key) + _certificate(host, key, "issuing", authority_key, names) + issuing)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain)
    return context
