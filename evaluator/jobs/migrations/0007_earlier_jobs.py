from django.db import migrations

# An open check has no build yet. A run's later shards had no owner, which kept them off the quota.
SQL = """
    UPDATE jobs_job SET is_charged = owner_id IS NOT NULL, queue = CASE
        WHEN kind = 'check' AND state <> 'ended' THEN 'build'
        WHEN kind = 'overlap' THEN 'audit'
        ELSE kind
    END;
    UPDATE jobs_job AS shard SET owner_id = head.owner_id FROM jobs_job AS head
    WHERE shard.kind = 'run' AND shard.state <> 'ended' AND shard.owner_id IS NULL
        AND head.kind = 'run' AND head.subject = split_part(shard.subject, '/', 1);
"""


class Migration(migrations.Migration):
    dependencies = [("jobs", "0006_queues_and_slots")]

    operations = [migrations.RunSQL(SQL, migrations.RunSQL.noop)]
