import os

from sqlalchemy import Connection

from talos_cloud._core.config import Hosting
from talos_cloud._core.database import set_fact
from talos_cloud._engines.seam import Engine
from talos_cloud._web.cloud import Cloud
from talos_cloud._workloads import forges, rows
from talos_cloud._workloads.moves import Rules
from talos_cloud._workloads.reconciler import Reconciler
from talos_cloud._workloads.secrets import TOKEN, Safe


class Host:
    """What the routes of tasks, services and apps share."""

    def __init__(self, cloud: Cloud, hosting: Hosting) -> None:
        self.hosting, self.rules = hosting, Rules(hosting, cloud.values.plans)
        with cloud.database.transaction() as db:
            self.safe = Safe(db, cloud.config.home)
            name = set_fact(db, "server", os.urandom(8).hex(), replace=False)  # On its containers, and no others.
        self.engine: Engine
        if hosting.engine == "kubernetes":
            from talos_cloud._engines.kubernetes import Kubernetes

            self.engine = Kubernetes(hosting, name)
        else:
            from talos_cloud._engines.one_machine import OneMachine

            self.engine = OneMachine(hosting, cloud.config.home, name)
        self.reconciler = Reconciler(cloud.database, self.engine, self.rules, cloud.meter.replica)

    def access(self, db: Connection, workload: str) -> tuple[forges.Repository | None, str | None]:
        """The task's repository if it is at a forge, and the user's token for that."""
        row = rows.get(db, workload)
        repository = forges.at_forge(self.hosting, rows.wanted_of(row).repository)
        return repository, repository and self.safe.get(db, row.account, TOKEN + repository.host)
