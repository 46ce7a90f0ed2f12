"""The errors that benchhouse raises on purpose. Their text is fit to show to a user."""


class BenchhouseError(Exception):
    """The base of every expected failure."""


class UsageError(BenchhouseError):
    """An argument, a setting or a SQL statement is wrong."""


class NotFoundError(BenchhouseError):
    """The warehouse holds nothing that matches what was asked for."""


class WarehouseError(BenchhouseError):
    """The warehouse is absent, damaged, too new, or cannot be written."""
