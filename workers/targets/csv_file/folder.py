"""Delivery to a folder on the worker's machine."""

import os
import shutil
import tempfile
from typing import BinaryIO

from workers.targets.addresses import Access
from workers.targets.failures import reaching


class Folder:
    def __init__(self, path: str, access: Access) -> None:
        self._path = path
        self._access = access

    def check(self) -> None:
        with reaching(self._path):
            tempfile.TemporaryFile(dir=self._access.check_folder(self._path), prefix=".").close()

    def put(self, name: str, draft_name: str, content: BinaryIO) -> str:
        with reaching(self._path):
            folder = self._access.check_folder(self._path)
            draft = folder / draft_name
            try:
                with draft.open("xb") as file:
                    shutil.copyfileobj(content, file)
                    file.flush()
                    os.fsync(file.fileno())
                return str(draft.replace(folder / name))
            finally:
                draft.unlink(missing_ok=True)
