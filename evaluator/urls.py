from django.urls import path

from evaluator.builds import api as builds
from evaluator.runs import api as runs
from evaluator.runs.seats_api import SeatsView, SeatView
from evaluator.tasksets.api import TasksetsView, TasksView
from registry.urls import ENVIRONMENT, RELEASE

urlpatterns = [
    path(f"{RELEASE}/checks", builds.ChecksView.as_view()),
    path(f"{RELEASE}/pylock.toml", builds.CurrentLockView.as_view()),
    path(f"{RELEASE}/builds/<int:number>/pylock.toml", builds.LockView.as_view()),
    path(f"{RELEASE}/builds/<int:number>/files/<str:filename>", builds.DependencyView.as_view()),
    path(f"{ENVIRONMENT}/tasksets", TasksetsView.as_view()),
    path(f"{ENVIRONMENT}/tasks", TasksView.as_view()),
    path(f"{ENVIRONMENT}/roles", SeatsView.as_view()),
    path(f"{ENVIRONMENT}/roles/<str:role>", SeatView.as_view()),
    path(f"{RELEASE}/self-reports", runs.SelfReportsView.as_view()),
    path("runs", runs.RunsView.as_view()),
    path("runs/<str:run_id>", runs.RunView.as_view()),
    path("runs/<str:run_id>/episodes", runs.EpisodesView.as_view()),
    path("leaderboard", runs.LeaderboardView.as_view()),
]
