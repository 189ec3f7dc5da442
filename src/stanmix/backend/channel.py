"""The conda channel that CmdStan comes from, and how to speak of it without its credentials."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

VARIABLE = "STANMIX_CONDA_CHANNEL"
_DEFAULT = "conda-forge"
# A password comes before the host, and a token may be anywhere in the path.
_WEB_ADDRESS = re.compile(r'(https?://)(?:[^\s"/]*@)?([^\s"/)]+)[^\s")]*', re.IGNORECASE)


@dataclass(frozen=True)
class Channel:
    address: str = field(repr=False)

    @property
    def is_default(self) -> bool:
        return self.address == _DEFAULT

    def censor(self, text: str) -> str:
        """With web addresses cut down to their hosts, if this one could hold credentials."""
        return text if self.is_default else _WEB_ADDRESS.sub(r"\1\2", text)

    def __str__(self) -> str:
        return self.censor(self.address)


def chosen_channel() -> Channel:
    """conda-forge, or the mirror that the user has set."""
    setting = os.environ.get(VARIABLE, "").strip() or _DEFAULT
    if setting == _DEFAULT or setting.startswith("file://") or _is_web_address(setting):
        return Channel(setting)
    folder = os.path.expanduser(setting)  # noqa: PTH111 (no home is fine)
    if os.path.isdir(folder):  # noqa: PTH112 (no error may quote the setting)
        return Channel(Path(folder).resolve().as_uri())
    # A bare name is refused too: a mistyped folder would become a stranger's public channel.
    raise RuntimeError(
        f"{VARIABLE} is neither a folder nor a valid address. Set it to a mirror of conda-forge, "
        "such as https://user:password@mirror.example/conda-forge, with no query and with any "
        "special character in the password percent-encoded."
    )


def _is_web_address(text: str) -> bool:
    """Strictly, since `censor` could not find the end of a password in a malformed one."""
    try:
        parts = urlsplit(text)
        _ = parts.port
    except ValueError:
        return False
    ambiguous = "@" in parts.path or re.search(r'[\s"?#\\()]', text)
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not ambiguous
