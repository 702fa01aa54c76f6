def test_running_services_stop_when_the_schema_moves(cluster, postgres, database_url):
    services = [cluster.start("serve", name) for name in ("intake", "scheduler", "retention")]
    for service in services:
        service.ready()

    postgres.sql("UPDATE alembic_version SET version_num = '9999'", database=database_url.rpartition("/")[2])

    for service in services:
        assert service.popen.wait(60) == 1
        assert "has moved to schema 9999" in service.log().splitlines()[-1]
        assert "Traceback" not in service.log()
