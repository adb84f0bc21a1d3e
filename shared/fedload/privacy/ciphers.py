"""X25519, HKDF and ChaCha20, as masked sums use them. A `context` ties each derived key to one sum."""

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from fedload.basics import Words
from fedload.privacy.shamir import as_bytes

KEY_BYTES, TAG_BYTES = 32, 16
_ANY_KEY = X25519PrivateKey.generate()


def derive(secret: bytes, context: bytes, purpose: bytes) -> bytes:
    return HKDF(SHA256(), KEY_BYTES, salt=context, info=purpose).derive(secret)


def private_key(seed: int, context: bytes) -> X25519PrivateKey:
    """The key comes from a short seed, so that the shares of it are short too."""
    return X25519PrivateKey.from_private_bytes(derive(as_bytes([seed]), context, b"private key"))


def public_bytes(key: X25519PrivateKey) -> bytes:
    return key.public_key().public_bytes_raw()


def agree(own: X25519PrivateKey, public: bytes) -> bytes:
    """The secret that two clients share. Each computes it from its own key and the other's public one."""
    return own.exchange(X25519PublicKey.from_public_bytes(public))


def is_public_key(public: bytes) -> bool:
    """A few points give no shared secret, and would make every neighbor of their sender fail."""
    try:
        agree(_ANY_KEY, public)
    except ValueError:
        return False
    return True


def key_stream(key: bytes, length: int) -> Words:
    """Each key makes only one stream, so the nonce can be fixed."""
    return np.frombuffer(Cipher(ChaCha20(key, bytes(16)), None).encryptor().update(bytes(4 * length)), "<u4")


def seal(key: bytes, sender: int, content: bytes) -> bytes:
    """Two clients share a key, and each sends one box with it. So the sender's number serves as the nonce."""
    return ChaCha20Poly1305(key).encrypt(sender.to_bytes(12), content, None)


def unseal(key: bytes, sender: int, box: bytes) -> bytes:
    return ChaCha20Poly1305(key).decrypt(sender.to_bytes(12), box, None)
