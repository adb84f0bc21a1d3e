from fedload_lab.cli.commands.arguments import Authority, OperatorToken, PilotServer, RunOrId, server_access


def cancel(
    run: RunOrId, server: PilotServer = None, token: OperatorToken = None, ca: Authority = None
) -> None:
    """End a run for good, whether it is going or stopped. Its logs stay.

    \b
    Example: fedload cancel runs/first
    """
    from fedload_lab.execution.run_ids import folder_of, server_with
    from fedload_lab.execution.runner import cancel_run

    if folder := folder_of(run, access := server_access(server, token, ca)):
        cancel_run(folder, print)
    else:
        with server_with(str(run), access) as operator:
            operator.cancel(str(run))
    print(f"Canceled {run}.")
