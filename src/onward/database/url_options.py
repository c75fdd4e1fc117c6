"""The options in a server's URL, which each driver and provider spells in its own way."""

import re
from urllib.parse import parse_qsl

from onward.errors import ConfigurationError

# Options of other drivers and tools, which libpq would refuse.
_FOREIGN_OPTIONS = {
    "async_fallback",
    "command_timeout",
    "connection_limit",
    "pgbouncer",
    "pool_timeout",
    "prepared_statement_cache_size",
    "statement_cache_size",
    "supa",
    "uselibpqcompat",
}
_SSL_MODES = {
    "true": "require",
    "1": "require",
    "no-verify": "require",
    "false": "disable",
    "0": "disable",
}

#: MySQL's options, by their spellings in lower case and without - and _.
_MYSQL_OPTIONS = {
    name.replace("_", ""): name
    for name in (
        *("host", "port", "user", "password", "unix_socket", "connect_timeout", "schema"),
        *("read_default_file", "read_default_group"),
        *("ssl_ca", "ssl_capath", "ssl_cert", "ssl_key", "ssl_key_password", "ssl_cipher"),
    )
} | {"socket": "unix_socket", "socketpath": "unix_socket", "sslrootcert": "ssl_ca"}
# These shape the application's own sessions and pools. Onward sets up its own.
_IGNORED_BY_MYSQL = {
    *("charset", "collation", "encoding", "characterencoding", "useunicode", "binaryprefix"),
    *("autocommit", "isolationlevel", "initcommand", "sqlmode", "clientflag", "localinfile"),
    *("timezone", "servertimezone", "parsetime", "loc", "compress", "programname"),
    *("reconnect", "autoreconnect", "allowpublickeyretrieval", "authplugin", "usepure"),
    *("readtimeout", "writetimeout", "sockettimeout", "pool", "pooltimeout", "connectionlimit"),
    *("asyncfallback", "maxallowedpacket", "multistatements"),
}
#: From the weakest to the strictest.
_TLS_MODES = ("disabled", "preferred", "required", "verify_ca", "verify_identity")
_TLS_WORDS = {mode.replace("_", ""): mode for mode in _TLS_MODES} | {
    "disable": "disabled",
    "prefer": "preferred",
    "require": "required",
    "skipverify": "required",
    "acceptinvalidcerts": "required",
    "verifyfull": "verify_identity",
    "strict": "verify_identity",
}
#: The mode that an option asks for when it is on, and when it is off.
_TLS_SWITCHES = {
    "sslmode": ("required", "disabled"),
    "ssl": ("required", "disabled"),
    "usessl": ("required", "disabled"),
    "requiressl": ("required", None),
    "tls": ("verify_identity", "disabled"),
    "sslaccept": ("required", None),
    "ssldisabled": ("disabled", None),
    "sslverifycert": ("verify_ca", None),
    "verifyservercertificate": ("verify_ca", None),
    "sslverifyidentity": ("verify_identity", None),
    "sslverifyservercert": ("verify_identity", None),
    "sslcheckhostname": ("verify_identity", None),
}


def libpq_options(query: str) -> dict[str, str]:
    options = {key: value for key, value in parse_qsl(query) if key not in _FOREIGN_OPTIONS}
    if mode := options.pop("sslmode", options.pop("ssl", "")).lower():
        options["sslmode"] = _SSL_MODES.get(mode, mode)
    return options


def mysql_options(query: str) -> dict[str, str]:
    """Each option under one name, and all that is said about TLS as one `ssl_mode`."""
    options, modes = {}, []
    for key, value in parse_qsl(query):
        name = _plain(key)
        if name in _MYSQL_OPTIONS:
            options[_MYSQL_OPTIONS[name]] = value
        elif name in _TLS_SWITCHES:
            modes.append(_tls_mode(key, value))
        elif name not in _IGNORED_BY_MYSQL:
            # It may be a mistyped demand for TLS.
            raise ConfigurationError(f"the MySQL URL has an unknown option, {key!r}")
    if not re.fullmatch(r"[1-9][0-9]{0,5}", options.get("connect_timeout", "1")):
        raise ConfigurationError("connect_timeout in the MySQL URL takes whole seconds")
    asked = set(filter(None, modes))
    if "disabled" not in asked:
        if options.keys() & {"ssl_ca", "ssl_capath"}:
            asked.add("verify_ca")
        if options.keys() & {"ssl_cert", "ssl_cipher"}:
            asked.add("required")
    if asked:
        options["ssl_mode"] = max(asked, key=_TLS_MODES.index)
    return options


def _tls_mode(key: str, value: str) -> str | None:
    word, (on, off) = _plain(value), _TLS_SWITCHES[_plain(key)]
    if word in ("true", "1", "yes", "on"):
        return on
    if word in ("false", "0", "no", "off"):
        return off
    # As PlanetScale and others write it for Node.js.
    if match := re.fullmatch(r'{ *"rejectunauthorized" *: *(true|false) *}', word):
        return "verify_identity" if match[1] == "true" else "required"
    if word not in _TLS_WORDS:
        raise ConfigurationError(
            f"{key} in the MySQL URL is not understood; "
            f"write ssl_mode= with one of {', '.join(_TLS_MODES)}"
        )
    return _TLS_WORDS[word]


def _plain(word: str) -> str:
    return re.sub("[-_]", "", word.lower())
