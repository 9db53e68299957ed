"""A GitHub App: checks its JWTs and mints installation tokens."""

import base64
import json
import time

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from .tls import private_pem


def _decode(part):
    return base64.urlsafe_b64decode(part + "=" * (-len(part) % 4))


class App:
    id = "4242"

    def __init__(self, key_file, token_life):
        self.key = rsa.generate_private_key(65537, 2048)
        self.token_life = token_life
        # Each token with the time it expires.
        self.tokens = {}
        key_file.write_bytes(private_pem(self.key))
        self.env = {"GITHUB_APP_ID": self.id, "GITHUB_APP_KEY_FILE": key_file, "GITHUB_TOKEN": ""}

    def signed(self, jwt):
        try:
            header, claims, signature = jwt.split(".")
            message = f"{header}.{claims}".encode()
            self.key.public_key().verify(_decode(signature), message, padding.PKCS1v15(), hashes.SHA256())
        except (ValueError, InvalidSignature):
            return False
        claims, now = json.loads(_decode(claims)), time.time()
        is_current = claims["iat"] <= now < claims["exp"] <= now + 600
        return json.loads(_decode(header))["alg"] == "RS256" and str(claims["iss"]) == self.id and is_current

    def mint(self):
        token = f"ghs_installation_token_{len(self.tokens)}"
        self.tokens[token] = int(time.time()) + self.token_life
        return token
