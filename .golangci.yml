version: "2"
run:
  tests: true
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    # Imports point down the table in docs/design.md. Each rule names a tier, and the files that are above or in it.
    depguard:
      rules:
        bench-fuzz:
          files: ["!$test", "!${base-path}/{cmd,examples}/**", "!${base-path}/internal/{bench,fuzz}/**"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/bench
            - pkg: github.com/ducksplit/ducksplit/internal/fuzz
        cli-tpch-fleet-drivers:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch}/**"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/cli
            - pkg: github.com/ducksplit/ducksplit/internal/tpch
            - pkg: github.com/ducksplit/ducksplit/fleet
            - pkg: github.com/ducksplit/ducksplit/drivers
        engine:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit$
        trickle:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers,trickle}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/trickle
        keeper:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers,trickle}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,keeper}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/keeper
        compact-lake-selftest:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers,trickle,compact}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,keeper,lake,selftest}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/compact
            - pkg: github.com/ducksplit/ducksplit/internal/lake
            - pkg: github.com/ducksplit/ducksplit/internal/selftest
        cluster-shard:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers,trickle,compact}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,keeper,lake,selftest,cluster,shard}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/compact/cluster
            - pkg: github.com/ducksplit/ducksplit/internal/shard
        exec:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers,trickle,compact}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,keeper,lake,selftest,cluster,shard,exec}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/exec
        host:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers,trickle,compact}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,keeper,lake,selftest,cluster,shard,exec,host}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/host
        textfile-mirror-device:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers,trickle,compact}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,keeper,lake,selftest,cluster,shard,exec,host,textfile,mirror,device}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/textfile
            - pkg: github.com/ducksplit/ducksplit/internal/mirror
            - pkg: github.com/ducksplit/ducksplit/device
        kernels:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers,trickle,compact}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,keeper,lake,selftest,cluster,shard,exec,host,textfile,mirror,device,kernels}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/kernels
        source:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers,trickle,compact}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,keeper,lake,selftest,cluster,shard,exec,host,textfile,mirror,device,kernels,source}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/source
        storage-hollow-plan:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers,trickle,compact}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,keeper,lake,selftest,cluster,shard,exec,host,textfile,mirror,device,kernels,source,storage,hollow,plan}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/storage
            - pkg: github.com/ducksplit/ducksplit/internal/hollow
            - pkg: github.com/ducksplit/ducksplit/internal/plan
        split:
          files: ["!$test", "!${base-path}/{cmd,examples,fleet,drivers,trickle,compact,split}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,keeper,lake,selftest,cluster,shard,exec,host,textfile,mirror,device,kernels,source,storage,hollow,plan}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/split
        temporal:
          files: ["!$test", "!${base-path}/{fleet,cmd/dsfleet}/**"]
          deny:
            - {pkg: go.temporal.io, desc: it adds 18 MB to a program}
        servers:
          files: ["!$test", "!${base-path}/{drivers,internal/testserver}/**"]
          deny:
            - {pkg: github.com/jackc, desc: only a program that imports the driver links it}
            - {pkg: gocloud.dev, desc: only a program that imports the driver links it}
        duckdb:
          files: ["!$test", "!${base-path}/*.go", "!${base-path}/internal/{host,bench,fuzz}/**"]
          deny:
            - {pkg: github.com/duckdb, desc: go through host}
    misspell:
      locale: UK
      mode: restricted
      ignore-rules: [color, finalize, finalizes, finalized, synchronize, license, serialize]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
