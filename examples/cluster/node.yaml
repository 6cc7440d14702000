# Every node of the example runs this file. Its environment says what differs.
node:
  name: ${NAME}
  data_dir: ./${NAME}
  http: ${HTTP}
  host_data: ${HOST_DATA}            # false makes a peer client: a member that hosts no listeners
  server_groups: ["${SERVER_GROUP}"]

cluster:
  bind: ${BIND}                      # gossip; the queue is mirrored on the next port
  peers: ["${PEER}"]                 # any member will do
  key: ${SQLSYNC_KEY}                # from sqlsync keygen

groups:
  example:
    source: sqlite:source.db
    arbiter: sqlite:arbiter.db       # holds the lease, which says who is active
    server_group: SG1                # only data stores in SG1 run this group
    redundancy: 1                    # one of them is the standby
    listeners:
      replica:
        type: dbsync
        tables: [TESTTABLE]
        params:
          target: sqlite:target.db
