"""PORT: FastAPI under uvicorn, with a route that does nothing and one that only parses its JSON."""

import sys

import uvicorn
from fastapi import FastAPI, Request

app = FastAPI()


@app.get("/empty")
async def empty() -> None:
    return None


@app.post("/parse")
async def parse(request: Request) -> int:
    return len((await request.json())["entries"])


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=False, timeout_keep_alive=600)
