from django.urls import path

from onward.integrations.django.dashboard import dashboard_urls

for_all = dashboard_urls(
    allow=lambda user: True, read_only=lambda user: not user.is_staff, namespace="for-all"
)
urlpatterns = [path("ops/jobs/", dashboard_urls()), path("all/", for_all)]
