from django.urls import path

from evaluator.builds.api import ChecksView
from evaluator.runs import api as runs
from evaluator.tasksets.api import TasksetsView, TasksView
from registry.urls import ENVIRONMENT, RELEASE

urlpatterns = [
    path(f"{RELEASE}/checks", ChecksView.as_view()),
    path(f"{ENVIRONMENT}/tasksets", TasksetsView.as_view()),
    path(f"{ENVIRONMENT}/tasks", TasksView.as_view()),
    path("runs", runs.RunsView.as_view()),
    path("runs/<run_id>", runs.RunView.as_view()),
    path("runs/<run_id>/episodes", runs.EpisodesView.as_view()),
    path("leaderboard", runs.LeaderboardView.as_view()),
]
