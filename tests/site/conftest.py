from harness.browsers import browser, screen  # noqa: F401
