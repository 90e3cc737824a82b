"""Each way to secure NATS: the server's configuration, right settings, and wrong ones."""

import json
import secrets
from base64 import urlsafe_b64encode

import nkeys
import trustme


def token(_):
    return 'authorization { token: "s3cret" }', {"NATS_TOKEN": "s3cret"}, {"NATS_TOKEN": "wrong"}


def password(_):
    right = {"NATS_USER": "ann", "NATS_PASSWORD": "p@ss:w/rd"}
    return 'authorization { user: ann, password: "p@ss:w/rd" }', right, {"NATS_PASSWORD": "wrong"}


def tls(folder):
    authority = trustme.CA()
    server, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("client.test")
    for name, pem in {
        "ca": authority.cert_pem,
        "other": trustme.CA().cert_pem,
        "server": server.private_key_and_cert_chain_pem,
        "cert": client.cert_chain_pems[0],
        "key": client.private_key_pem,
    }.items():
        pem.write_to_path(folder / name)
    return (
        "tls { cert_file: server, key_file: server, ca_file: ca, verify: true, timeout: 30 }",
        {f"NATS_{name.upper()}": str(folder / name) for name in ("ca", "cert", "key")},
        {"NATS_CA": str(folder / "other")},
    )


def credentials(folder):
    operator = _key(nkeys.PREFIX_BYTE_OPERATOR)
    system, account, stranger = (_key(nkeys.PREFIX_BYTE_ACCOUNT) for _ in range(3))
    unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
    limits = dict.fromkeys(["conn", "disk_storage", "streams", "consumer"], -1) | unlimited
    accounts = {
        _id(system): _jwt(operator, system, type="account"),
        _id(account): _jwt(operator, account, type="account", limits=limits | {"wildcards": True}),
    }
    for name, issuer in {"right": account, "wrong": stranger}.items():
        user = _key(nkeys.PREFIX_BYTE_USER)
        blocks = {
            "NATS USER JWT": _jwt(issuer, user, type="user", **unlimited),
            "USER NKEY SEED": user.seed.decode(),
        }
        text = "\n".join(
            f"-----BEGIN {k}-----\n{v}\n------END {k}------\n" for k, v in blocks.items()
        )
        # As an editor on Windows saves it.
        (folder / name).write_text(text, "utf-8-sig", newline="\r\n")
    configuration = f"""
        operator: "{_jwt(operator, operator, type="operator")}"
        system_account: {_id(system)}
        resolver: MEMORY
        resolver_preload: {json.dumps(accounts)}
    """
    return configuration, *({"NATS_CREDS": str(folder / name)} for name in ("right", "wrong"))


def _key(prefix):
    return nkeys.from_seed(nkeys.encode_seed(secrets.token_bytes(32), prefix))


def _id(key):
    return key.public_key.decode()


def _jwt(issuer, subject, **claims):
    header = {"typ": "JWT", "alg": "ed25519-nkey"}
    body = {"iss": _id(issuer), "sub": _id(subject), "iat": 1, "nats": claims | {"version": 2}}
    signed = b".".join(_encoded(json.dumps(part).encode()) for part in (header, body))
    return (signed + b"." + _encoded(issuer.sign(signed))).decode()


def _encoded(data):
    return urlsafe_b64encode(data).rstrip(b"=")
