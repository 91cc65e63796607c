"""An application served from a thread."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from monitor.settings import Listen
from monitor.web.intake import Intake
from reference.core import InputError


@contextmanager
def serving(app: FastAPI, listen: Listen, setting: str) -> Iterator[Listen]:
    """Yields the address, with its real port. It is bound here, so that a port in use is an error at start."""
    try:
        family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
        listener = socket.create_server((listen.host, listen.port), family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {listen}: {error.strerror}. Set {setting} to another address.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits for a delayed ACK
    config = uvicorn.Config(
        Intake(app, lambda: server.should_exit),
        log_config=None,
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        timeout_graceful_shutdown=15,
    )
    server: uvicorn.Server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name=setting, daemon=True)
    with listener:
        thread.start()
        try:
            yield Listen(listen.host, listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join()
