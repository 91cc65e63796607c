"""Signed OAuth tokens, which the test broker verifies."""

import base64
import json
import time

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa


class Signer:
    def __init__(self, public_keys):
        self._key, self.public_keys = rsa.generate_private_key(65537, 2048), public_keys
        modulus = _encoded(self._key.public_key().public_numbers().n.to_bytes(256))
        public_keys.write_text(json.dumps({"keys": [{"kty": "RSA", "kid": "only", "e": "AQAB", "n": modulus}]}))

    def token(self, user, audience, seconds):
        claims = {"sub": user, "aud": audience, "iat": int(time.time()), "exp": int(time.time()) + seconds + 1}
        text = ".".join(_encoded(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "only"}, claims))
        return f"{text}.{_encoded(self._key.sign(text.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


def _encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
