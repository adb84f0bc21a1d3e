from fedload.wire.program import run_client

run_client("train")
