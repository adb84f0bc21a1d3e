from concurrent.futures import Executor, Future

from fedload_lab.processes.sticky_pool import StickyPool


class ByHand(Executor):
    def __init__(self):
        self.in_hand, self.done = [], []

    def submit(self, work):
        self.in_hand.append((work, future := Future()))
        return future

    def finish_all(self):
        while self.in_hand:
            work, future = self.in_hand.pop(0)
            self.done.append(work())
            future.set_result(work())


def test_a_worker_keeps_its_clients_and_an_idle_one_helps_out():
    first, second = ByHand(), ByHand()
    pool = StickyPool([first, second])
    for clients in "abcdef", "febdac":
        futures = [pool.submit(client, client.upper) for client in clients]
        first.finish_all()
        second.finish_all()
        assert "".join(future.result(0) for future in futures) == clients.upper()
    assert ("".join(first.done), "".join(second.done)) == ("ACEFEACD", "BDFB")


def test_nothing_waits_behind_long_work():
    first, second = ByHand(), ByHand()
    pool = StickyPool([first, second])
    for client in None, *"abc":
        pool.submit(client, (client or "long").upper)
    second.finish_all()
    assert (len(first.in_hand), sorted(second.done)) == (1, [*"ABC"])


def test_a_worker_that_runs_out_takes_the_last_task_of_another():
    first, second = ByHand(), ByHand()
    pool = StickyPool([first, second])
    for client in "abc":
        pool.submit(client, client.upper)
    second.finish_all()
    first.finish_all()
    assert (first.done, second.done) == (["A"], ["B", "C"])
