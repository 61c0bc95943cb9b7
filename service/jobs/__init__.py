"""Training outside the serving processes."""

from service.jobs.jobs import Jobs
from service.jobs.process import WorkerProcess
from service.jobs.records import Job, JobSummary
from service.jobs.spool import Spool

__all__ = ["Job", "JobSummary", "Jobs", "Spool", "WorkerProcess"]
