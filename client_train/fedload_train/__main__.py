from fedload.agent.program import run_client

run_client("train")
