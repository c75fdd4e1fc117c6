"""What the errors of one kind have in common.

Ids, amounts and other particulars are left out. Whatever picks the remedy stays: an HTTP status,
an errno, a SQLSTATE, the name of a missing column. The words around a number tell which it is.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from onward.formatting import one_line, visible

LENGTH = 300
#: A code further into a message than this is not looked for.
READ = 1_000
MOST_ROUNDS = 5
NO_ERROR = "(no error was stored)"

# The patterns are compiled on first use, since every program that enqueues imports this.
_PARTICULAR = r"""(?x)
    (?<!\w)(?: (?P<quoted>b?'[^']*'|b?"[^"]*") | [\w.+-]+@[\w.-]+ | [\w-]*\d[\w-]*(?:[.,]\d+)*
             | (?<=://)(?P<host>[^\s/'"]+)/[^\s'"]*(?<![.,:;)]) )
"""
_PUNCTUATION = str.maketrans(dict.fromkeys(":=#()[]<'\"_,", " "))
_STATUS = r"30[1-478]|40\d|41[0-8]|42[1-689]|431|451|499|50\d|51[01]|52\d"
_REASON = r"""(?x)[\s:(-]{1,3}(?: Not[ ]Found | Gone | Locked | (?i:bad[ ](request|gateway)
    |unauthori[sz]ed|payment[ ]required|forbidden|not[ ]implemented|method[ ]not|conflict\b
    |request[ ](timeout|entity)|precondition|(payload|content)[ ]too|unsupported[ ]media
    |unprocessable|too[ ]many[ ]req|internal[ ]server|service[ ](temporarily[ ])?unavailable
    |gateway[ ]time|moved[ ]perm|(client|server)[ ]error|error[ ]response|response\b|status\b) )"""
_VENDORS_CODE = r"(ORA|PLS|TNS|ERR|AADSTS)[-_]?\d{3,6}|E\d{3,5}|SIGUSR\d"
# After these words a short number is a code.
_BEFORE_CODE = r"""(?x)\b(https?(/[\d.]+)?|smtp|errno|errcode|errorcode|winerror|err|signal|exit
    |exitcode|returncode|statuscode|exited([ ]with)?|status|code)$"""
_OTHER_CODE = r"(zip|post|postal|area|coupon|promo|discount|voucher|product|item|invite) code$"
# After these it is one if it is an HTTP status.
_BEFORE_STATUS = r"""(?x)(\b(error|response|returned|responded|answered|replied|said|got|received
    |(responded|answered|replied|failed|rejected)[ ]with)([ ]an?)?|->)$"""
_AFTER_STATUS = r"(?! [a-z])| (from|for|on|at|to|when|while|after|with|instead|error)\b"
# After these a quoted name is part of the program or its schema, and no value.
_BEFORE_NAME = r"""(?x)(\b(attribute|module|module[ ]named|import[ ]name|argument|relation|column
    |constraint|table|function|variable|code|error|reason|status)|^keyerror|^nameerror[ ]name)$"""


def gist(message: str | None) -> str:
    """As in `HTTPError: 429 Too Many Requests for …`. The gist of a gist is the same."""
    text = visible((message or "")[:READ]).strip() or NO_ERROR
    # Cutting a long text may leave half a particular, which the next round takes.
    for _ in range(MOST_ROUNDS):
        text, before = _shortened(text), text
        if text == before:
            break
    return text


@lru_cache(maxsize=256)
def _shortened(message: str) -> str:
    first, _, rest = message.partition("\n")
    if first.rstrip().endswith(":"):
        second, _, rest = rest.strip().partition("\n")
        first = f"{first} {second}"
    line = re.sub("…(, ?…)+", "…", re.sub(_PARTICULAR, _in_place_of, " ".join(first.split())))
    if rest or len(line) > LENGTH:
        shown = one_line(line, LENGTH)
        later = [code for code in _codes(f"{line} {rest}") if code.split()[-1] not in shown]
        if later:
            return f"{one_line(line, LENGTH - len(later[0]) - 1)} {later[0]}"
    return one_line(line, LENGTH)


def _in_place_of(found: re.Match[str]) -> str:
    if found["host"]:
        return f"{re.sub(_PARTICULAR, '…', found['host'])}/…"
    if _is_code(found) or (found["quoted"] and _is_name(found)):
        return found[0]
    if quoted := found["quoted"]:
        mark, inside = quoted[-1], quoted.removeprefix("b")[1:-1]
        if any(_codes(inside)):
            return f"{mark}{re.sub(_PARTICULAR, _in_place_of, inside)}{mark}"
    return "…"


def _codes(text: str) -> Iterator[str]:
    """Each with the words that make it one."""
    for found in re.finditer(_PARTICULAR, text):
        if not found["host"] and _is_code(found):
            yield " ".join([*_words_before(found).split()[-2:], found[0]])[-60:]


def _words_before(found: re.Match[str]) -> str:
    before = found.string[max(found.start() - 40, 0) : found.start()]
    return " ".join(before.lower().translate(_PUNCTUATION).split()[-3:])


def _is_code(found: re.Match[str]) -> bool:
    value = found[0].strip("'\"")
    before, after = found.string[: found.start()], found.string[found.end() :]
    if re.fullmatch(_VENDORS_CODE, value):
        return True
    if not re.fullmatch(r"-?\d{1,5}|0x[0-9a-fA-F]{1,8}|(?=.*\d)[0-9A-Z]{5}", value):
        return False
    words = _words_before(found)
    if len(value) == 5 and words.endswith(("sqlstate", "sql state", "pgcode")):
        return True
    # A driver's or a mail server's `(code, text)`.
    if re.fullmatch(r"[\w.]+: \(", before) and re.match(", b?['\"…]", after):
        return True
    is_bracketed = before.endswith((" (", " [")) and after.startswith((")", "]"))
    if re.fullmatch(r"\d[\dA-Z][A-Z]\d\d", value) and is_bracketed:
        return True
    if re.search(_BEFORE_CODE, words):
        return not re.search(_OTHER_CODE, words)
    if before.lower().endswith((" error ", " error #", " error (")):
        return True
    return bool(re.fullmatch(_STATUS, value)) and (is_bracketed or _is_status(before, words, after))


def _is_status(before: str, words: str, after: str) -> bool:
    if re.match(_REASON, after):
        return True
    if re.fullmatch(r"[\w.]+: \(?", before):
        if re.search("HTTP|Http|API|Api|Status|Response", before):
            return True
        is_lookup = re.search("Key|Index|Lookup|NotFound|DoesNotExist", before)
        return not is_lookup and bool(re.match(_AFTER_STATUS, after))
    return bool(re.search(_BEFORE_STATUS, words) and re.match(_AFTER_STATUS, after))


def _is_name(found: re.Match[str]) -> bool:
    name, after = found[0][1:-1], found.string[found.end() :]
    words = _words_before(found)
    if not re.fullmatch(r"[A-Za-z_][\w.]*", name) or re.search(_OTHER_CODE, words):
        return False
    if after.startswith((" object ", ": '", ': "', ": {")) or re.match(r": \d", after):
        return not re.search(r"\d", name)
    return bool(re.search(_BEFORE_NAME, words)) and not re.search(r"\d\d|\d$", name)
