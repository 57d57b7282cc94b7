import asyncio
import contextlib

from aiohttp import web

from crawler.runtime import http_server


async def answer(request):
    return web.Response(text="ok")


async def is_answered(connection):
    reader, writer = connection
    writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    try:
        return bool(await reader.readuntil(b"\r\n\r\nok"))
    except (asyncio.IncompleteReadError, ConnectionError):
        return False


@contextlib.asynccontextmanager
async def connecting(limit):
    async with contextlib.AsyncExitStack() as stack, asyncio.timeout(60):
        port = await stack.enter_async_context(http_server.serving(answer, "127.0.0.1", 0, limit))

        async def connect():
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            stack.callback(writer.close)
            return reader, writer

        yield connect


def test_at_the_limit_the_idlest_connections_make_room():
    async def main():
        async with connecting(limit=5) as connect:
            busy, idle = await connect(), []
            for _ in range(20):
                idle.append(await connect())
                assert await is_answered(busy)
            assert await is_answered(await connect())
            return [await is_answered(each) for each in idle]

    assert asyncio.run(main()) == [False] * 17 + [True] * 3


def test_a_connection_that_never_finishes_a_request_is_closed(monkeypatch):
    monkeypatch.setattr(http_server, "IDLE_SECONDS", 0.2)

    async def main():
        async with connecting(limit=5) as connect:
            silent, slow = await connect(), await connect()
            slow[1].write(b"GET / HTTP/1.1\r\nHo")
            return [await reader.read() for reader, _ in (silent, slow)]

    assert asyncio.run(main()) == [b"", b""]
