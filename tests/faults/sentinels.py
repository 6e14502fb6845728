"""A real master with replicas and Sentinels."""

import redis

from tests.support.waiting import eventually


def client(server):
    return redis.Redis("127.0.0.1", server.port, protocol=2)


class Deployment:
    """Once it is up, every setting is Redis's default."""

    def __init__(self, start_redis, folder, replicas, sentinels, *master_options):
        self.master = start_redis("--repl-diskless-sync-delay", "0", *master_options)
        self.replicas = [
            start_redis("--replicaof", "127.0.0.1", str(self.master.port)) for _ in range(replicas)
        ]
        with client(self.master) as master:
            eventually(lambda: len(master.role()[2]) == replicas)
            master.set("first", "write")  # Redis 7.0 streams only after a replica's next ack
            eventually(lambda: master.wait(replicas, 100) == replicas)
            master.delete("first")
            master.config_set("repl-diskless-sync-delay", 5)
        self.sentinels = []
        for number in range(sentinels):
            config = folder / f"sentinel-{number}.conf"
            quorum = sentinels // 2 + 1
            config.write_text(f"sentinel monitor main 127.0.0.1 {self.master.port} {quorum}\n")
            self.sentinels.append(start_redis(str(config), "--sentinel"))
        self.backend = f"redis+sentinel://{','.join(one.address for one in self.sentinels)}/main"
        eventually(self.is_settled)

    def is_settled(self):
        """Whether every Sentinel names the master, and could promote each replica."""

        def agrees(sentinel):
            with client(sentinel) as watcher:
                is_current = watcher.sentinel_master("main")["port"] == self.master.port
                return is_current and _promotable(watcher) == len(self.replicas)

        return all(map(agrees, self.sentinels))

    def fail_over(self):
        """Through the Sentinel that clients ask last, so that theirs hears of it late."""
        with client(self.sentinels[-1]) as watcher:
            watcher.execute_command("SENTINEL", "FAILOVER", "main")

    def promoted(self):
        """Wait for a replica to become a master."""

        def is_master(server):
            with client(server) as one:
                return one.role()[0] == b"master"

        return eventually(lambda: next(filter(is_master, self.replicas), None))

    def swap(self):
        """Fail over, and from then on count the old master among the replicas."""
        self.fail_over()
        promoted = self.promoted()
        self.replicas[self.replicas.index(promoted)] = self.master
        self.master = promoted
        return promoted


def _promotable(watcher):
    return sum(
        replica["flags"] == "slave" and replica["master-link-status"] == "ok"
        for replica in watcher.sentinel_slaves("main")
    )
