from django.urls import path

from registry.index.simple import ProjectsView, ProjectView
from registry.index.upload import LegacyUploadView

urlpatterns = [
    path("<owner>/-/simple/", ProjectsView.as_view()),
    path("<owner>/-/simple/<name>/", ProjectView.as_view()),
    path("<owner>/-/upload/", LegacyUploadView.as_view()),
    path("<owner>/-/upload", LegacyUploadView.as_view()),  # a redirect would lose the file
]
