"""The Python client, with the handshake and without."""

import asyncio
import os

from mcp import Client, StdioServerParameters

SERVER = StdioServerParameters(
    command=os.environ["SLUICE"],
    args=["--demo", "--config", os.environ["SETTINGS"], "--toolsets", "all", "--log", "error"],
)


async def exercise(mode, version):
    async with Client(SERVER, mode=mode) as client:
        assert client.protocol_version == version, client.protocol_version
        tools = (await client.list_tools()).tools
        assert "stop_job" in [tool.name for tool in tools]
        jobs = (await client.call_tool("list_jobs", {})).structured_content["items"]
        denied = await client.call_tool("stop_job", {"jobId": jobs[0]["id"]})
        assert denied.is_error
        assert denied.structured_content == {"error": {"code": "not_authorized", "operation": "stop_job"}}
    print(f"Python client, {version}: {len(tools)} tools, a call and a denial")


asyncio.run(exercise("legacy", "2025-11-25"))
asyncio.run(exercise("auto", "2026-07-28"))
