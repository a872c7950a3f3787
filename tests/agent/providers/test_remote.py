"""How connections are kept, replaced and given up, and whom TLS trusts."""

import asyncio
import re
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from skilltrial.agent.providers import remote
from skilltrial.agent.providers.registry import open_model
from skilltrial.agent.providers.settings import ModelSettings
from skilltrial.causes import Retry
from skilltrial.errors import MeasurementError

BODY = b'{"choices": [{"message": {"content": "42"}}]}'
SIZED = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n \r\n%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY)


@pytest.fixture
def ask_twice(conversation):
    """Returns each answer or cause, and how many connections they took."""

    async def ask_twice(reply, *, hang_up, timeout=5):
        handlers, outcomes = [], []

        async def serve(reader, writer):
            handlers.append(asyncio.current_task())
            try:
                while not reader.at_eof():
                    head = await reader.readuntil(b"\r\n\r\n")
                    await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                    writer.write(reply)
                    if hang_up:
                        break
            except (EOFError, ConnectionError):
                pass
            writer.close()

        async with await asyncio.start_server(serve, "127.0.0.1") as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            settings = ModelSettings(base_url=url, retry_deadline=0, request_timeout=timeout)
            async with open_model("compat/m", settings) as model:
                for _ in range(2):
                    try:
                        outcomes.append((await model.reply(conversation)).text)
                    except MeasurementError as error:
                        outcomes.append(error.cause)
                    await asyncio.sleep(0.01)
            await asyncio.wait_for(asyncio.gather(*handlers), 5)  # ends only if the client closed every connection
        return outcomes, len(handlers)

    return ask_twice


@pytest.mark.parametrize("reply", [SIZED, CHUNKED, b"HTTP/1.1 102 Processing\r\n\r\n" + SIZED])
async def test_a_connection_is_kept(ask_twice, reply):
    assert await ask_twice(reply, hang_up=False) == (["42", "42"], 1)


@pytest.mark.parametrize("reply", [SIZED, b"HTTP/1.0 200 OK\r\n\r\n" + BODY])
async def test_a_connection_that_the_server_closed_is_replaced(ask_twice, reply):
    assert await ask_twice(reply, hang_up=True) == (["42", "42"], 2)


@pytest.mark.parametrize("reply", [b"", SIZED[:-1], CHUNKED[:-3], b"SSH-2.0\r\n\r\n"])
async def test_a_cut_or_foreign_reply_is_a_lost_connection(ask_twice, reply):
    assert await ask_twice(reply, hang_up=True) == (["connection-lost"] * 2, 2)


async def test_a_connection_that_timed_out_is_not_used_again(ask_twice):
    assert await ask_twice(SIZED[:-1], hang_up=False, timeout=0.2) == (["stalled"] * 2, 2)


async def test_plain_http_needs_no_certificates(ask_twice, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    remote._tls_context.cache_clear()
    assert await ask_twice(SIZED, hang_up=False) == (["42", "42"], 1)


def self_signed(address):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), critical=False)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
    return certificate + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


@pytest.fixture
def heard():
    return []


@pytest.fixture
def ask(tmp_path, monkeypatch, conversation, heard):
    """Asks a server on loopback whose certificate was issued to the given address."""
    monkeypatch.setenv("COMPAT_API_KEY", "sk-secret")

    async def serve(reader, writer):
        heard.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY))
        await reader.read()
        writer.close()

    async def ask(issued_to, *, trusted):
        own, other = tmp_path / "own.pem", tmp_path / "other.pem"
        for file in own, other:
            file.write_bytes(self_signed(issued_to))
        monkeypatch.setenv("SSL_CERT_FILE", str(own if trusted else other))
        remote._tls_context.cache_clear()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(own)
        async with await asyncio.start_server(serve, "127.0.0.1", ssl=context) as server:
            settings = ModelSettings(base_url=f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}")
            async with open_model("compat/m", settings) as model:
                return (await model.reply(conversation)).text

    yield ask
    remote._tls_context.cache_clear()


async def test_a_trusted_server_gets_the_key_and_answers(ask, heard):
    assert await ask("127.0.0.1", trusted=True) == "42"
    assert b"Bearer sk-secret" in heard[0]


@pytest.mark.parametrize(("issued_to", "trusted"), [("127.0.0.1", False), ("127.0.0.2", True)])
async def test_an_unknown_signer_or_another_name_stops_the_model_before_the_key_is_sent(ask, heard, issued_to, trusted):
    with pytest.raises(
        MeasurementError, check=lambda error: error.retry is Retry.STOP_MODEL, match="SSL_CERT_FILE"
    ) as stopped:
        await ask(issued_to, trusted=trusted)
    assert (stopped.value.cause, heard) == ("bad-certificate", [])
