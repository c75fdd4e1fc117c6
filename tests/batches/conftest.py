from tests.batches.kit import kit, make_kit  # noqa: F401
