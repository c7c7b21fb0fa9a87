"""An OpenID Connect issuer, at which one person is always signed in."""

import base64
import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT = {"client_id": "hub", "client_secret": "a secret that only the hub and its issuer know"}
PERSON = {"sub": "42", "email": "sso@example.com", "preferred_username": "sso.user"}


class _Issuer(BaseHTTPRequestHandler):
    def do_GET(self):
        url, issuer = urlsplit(self.path), self.server.url
        if url.path == "/.well-known/openid-configuration":
            endpoints = (
                "authorization_endpoint",
                "token_endpoint",
                "userinfo_endpoint",
                "jwks_uri",
            )
            self.answer({"issuer": issuer, **{name: f"{issuer}/{name}" for name in endpoints}})
        elif url.path == "/authorization_endpoint":
            self.server.asked = asked = dict(parse_qsl(url.query))
            self.send_response(302)
            answer = urlencode({"code": "the-code", "state": asked["state"]})
            self.send_header("Location", f"{asked['redirect_uri']}?{answer}")
            self.end_headers()
        else:
            self.answer(PERSON, self.headers["Authorization"] == "Bearer the-token")

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        is_right = proof.decode().rstrip("=") == self.server.asked["code_challenge"]
        claims = {**PERSON, "iss": self.server.url, "aud": "hub", "exp": time.time() + 600}
        id_token = jwt.encode(claims, CLIENT["client_secret"])
        tokens = {"access_token": "the-token", "token_type": "Bearer", "id_token": id_token}
        self.answer(tokens, is_right and form.items() >= {**CLIENT, "code": "the-code"}.items())

    def answer(self, body, is_entitled=True):
        self.send_response(200 if is_entitled else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body if is_entitled else {}).encode())

    def log_message(self, *_):
        pass


class IdentityProvider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Issuer)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
