from django.db import migrations

# A row's xmin and ctid change with every write to it. As a function, it is planned only once.
STAMP = """
CREATE FUNCTION answer_stamp(about bigint, token_digest text) RETURNS text
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    both_ids bigint[] := (
        SELECT ARRAY[id, successor_id] FROM environments_environment WHERE id = about
    );
    stamp text := concat_ws(
        ';',
        ARRAY(SELECT (xmin, ctid) FROM environments_environment WHERE id = ANY(both_ids)),
        ARRAY(SELECT (xmin, ctid) FROM environments_release WHERE environment_id = about)
    );
BEGIN
    IF token_digest <> '' THEN
        stamp := concat_ws(
            ';',
            stamp,
            ARRAY(SELECT (xmin, ctid) FROM environments_grant WHERE environment_id = ANY(both_ids)),
            (
                SELECT (
                    token.xmin, token.ctid, token.expires_at > clock_timestamp(),
                    bearer.xmin, bearer.ctid,
                    ARRAY(SELECT (xmin, ctid) FROM owners_membership WHERE user_id = bearer.id)
                )
                FROM owners_token token JOIN owners_user bearer ON bearer.id = token.user_id
                WHERE token.digest = token_digest
            )
        );
    END IF;
    RETURN encode(sha256(convert_to(stamp, 'UTF8')), 'hex');
END $$
"""


class Migration(migrations.Migration):
    dependencies = [
        ("environments", "0006_kind_and_best_share"),
        ("owners", "0002_teams_scopes_and_quotas"),
    ]

    operations = [migrations.RunSQL([STAMP], ["DROP FUNCTION answer_stamp"])]
