"""The little of GitHub's REST API that the Action uses."""

import json
import os
import re
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

_SECONDS = 15
_MAX_PAGES = 50


class RestError(Exception):
    """GitHub refused a request, or did not answer it."""


class Rest:
    """Requests about this repository. Each raises RestError."""

    def __init__(self, token: str) -> None:
        api, repository = (os.environ.get(f"GITHUB_{name}") for name in ("API_URL", "REPOSITORY"))
        if not (token and api and repository):
            raise RestError("the step has no token")
        self._token, self._api, self._base = token, f"{api.rstrip('/')}/", f"repos/{repository}/"

    def send(self, method: str, path: str, data: object = None) -> Any:
        return self._exchange(method, self._api + self._base + path, data)[0]

    def listed(self, path: str) -> Iterator[Any]:
        """The items of all the pages."""
        address = f"{self._api}{self._base}{path}?per_page=100"
        for _ in range(_MAX_PAGES):
            page, links = self._exchange("GET", address, None)
            yield from page
            if not (following := re.search(r'<([^>]+)>;\s*rel="next"', links)):
                return
            if not (address := following[1]).startswith(self._api):
                raise RestError("its next page is on another host")
        raise RestError(f"it has over {_MAX_PAGES} pages")

    def _exchange(self, method: str, address: str, data: object) -> tuple[Any, str]:
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        request = Request(
            address, json.dumps(data).encode() if data else None, headers, method=method
        )
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with urlopen(request, timeout=_SECONDS) as response:
                return json.load(response), response.headers.get("Link", "")
        except HTTPError as error:
            raise RestError(f"GitHub answered {error.code} {error.reason}") from None
        except (OSError, ValueError, HTTPException) as error:
            raise RestError(f"GitHub gave no usable answer: {error}") from None
