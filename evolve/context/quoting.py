"""Text inside evolve's wrappers stays data: it can neither close a wrapper nor open one."""

import re

_WRAPPER_TAG = re.compile(r"<(?=[\s/]{0,8}lcm_)", re.I)


def inert(text: str) -> str:
    # Nothing else is escaped, because the agent quotes this text back in its edits.
    return _WRAPPER_TAG.sub("&lt;", text)


def wrap(tag: str, body: str, **attributes: object) -> str:
    """`body` is already inert, or made of wrappers."""
    quoted = {name: inert(str(value)).replace('"', "'") for name, value in attributes.items()}
    opening = "".join(f' {name}="{value}"' for name, value in quoted.items())
    return f"<lcm_{tag}{opening}>{body}</lcm_{tag}>"
