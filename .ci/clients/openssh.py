"""Approvals with keys that OpenSSH made: at a real terminal, on another machine, and by ssh-keygen alone."""

import asyncio
import json
import os
import pty
import subprocess
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

SLUICE = os.environ["SLUICE"]
PASSPHRASE = "only a person knows this"
os.chdir(os.environ["HOME"])


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def at_terminal(typed, *command):
    """Runs the command on a terminal, types at its prompt, and gives its exit code and what it showed."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp(command[0], command)
    shown = b""
    try:
        while chunk := os.read(terminal, 4096):
            shown += chunk
            if typed and b"passphrase" in shown and shown.endswith(b": "):
                time.sleep(0.2)  # Until the echo is off.
                os.write(terminal, f"{typed}\n".encode())
                typed = None
    except OSError:
        pass  # The terminal closed.
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), shown.decode()


def approve_here(action):
    command = [SLUICE, "approve", action, "--key", "ed25519"]
    piped = subprocess.run(command, input=PASSPHRASE, text=True, capture_output=True, start_new_session=True)
    assert piped.returncode == 1 and "terminal" in piped.stderr, piped
    assert at_terminal("a guess", *command)[0] == 1
    code, shown = at_terminal(PASSPHRASE, *command)
    assert code == 0 and "stop_job" in shown and PASSPHRASE not in shown, shown


def approve_elsewhere(action):
    document = run(SLUICE, "approvals", "export", action, "--output", "-")
    # As PowerShell would save it.
    Path("proposal.json").write_bytes(document.replace("\n", "\r\n").encode("utf-16"))
    code, shown = at_terminal(PASSPHRASE, SLUICE, "approve", "--file", "proposal.json", "--key", "ecdsa")
    assert code == 0, shown
    run("ssh-keygen", "-Y", "check-novalidate", "-n", "sluice-approval", "-s", "proposal.json.sig", input=document)
    run(SLUICE, "approvals", "import", action, "proposal.json.sig")


def approve_with_openssh(action):
    run(SLUICE, "approvals", "export", action)
    signing = ["ssh-keygen", "-Y", "sign", "-n", "sluice-approval", "-f", "ed25519", f"{action}.json"]
    code, shown = at_terminal(PASSPHRASE, *signing)
    assert code == 0, shown
    run(SLUICE, "approvals", "import", action, f"{action}.json.sig")


async def main():
    approvers = []
    for kind in ["ed25519", "ecdsa"]:
        run("ssh-keygen", "-t", kind, "-a", "4", "-N", PASSPHRASE, "-f", kind)
        approvers.append({"Name": kind, "PublicKey": Path(f"{kind}.pub").read_text()})
    file = os.environ["SLUICE_CONFIG"] = os.path.abspath("approvals.json")
    settings = {"StateDirectory": "state", "Authorization": {"Approvers": approvers}}
    Path(file).write_text(json.dumps({"Cratis:Chronicle:Mcp": settings}))
    scope = ["--store", "bookshop", "--namespace", "europe", "--target", "*"]
    run(SLUICE, "policy", "grant", "stop_job", *scope, "--for", "1h", "--approval")

    for approve in [approve_here, approve_elsewhere, approve_with_openssh]:
        async with Client(StdioServerParameters(command=SLUICE, args=["--demo", "--config", file, "--log", "error"])) as client:
            job = (await client.call_tool("list_jobs", {"status": "Running"})).structured_content["items"][0]
            action = (await client.call_tool("stop_job", {"jobId": job["id"]})).structured_content["actionId"]
            approve(action)
            answer = (await client.call_tool("actions_run", {"actionId": action})).structured_content
            assert answer["outcome"] == "changed", answer
        print(f"OpenSSH keys, {approve.__name__}: approved and run")


asyncio.run(main())
