from glasskern.rows.cluster.clients import local_client as local_client
