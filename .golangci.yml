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
        bench:
          files: ["!$test", "!${base-path}/{cmd,examples}/**", "!${base-path}/internal/{bench,fuzz}/**"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/bench
            - pkg: github.com/ducksplit/ducksplit/internal/fuzz
        adapters:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch}/**"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/cli
            - pkg: github.com/ducksplit/ducksplit/internal/tpch
            - pkg: github.com/ducksplit/ducksplit/fleet
            - pkg: github.com/ducksplit/ducksplit/server
            - pkg: github.com/ducksplit/ducksplit/drivers
        engine:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit$
        trickle:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/trickle
            - pkg: github.com/ducksplit/ducksplit/internal/laketable
        compact:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest}/**", "!${base-path}/*.go", "!${base-path}/compact/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/compact$
            - pkg: github.com/ducksplit/ducksplit/internal/selftest
        lake:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake}/**", "!${base-path}/*.go", "!${base-path}/compact/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/lake
        cluster-shard:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle,compact}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake,shard}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/compact/cluster
            - pkg: github.com/ducksplit/ducksplit/internal/shard
        exec:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle,compact}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake,shard,exec}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/exec
        bind-host:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle,compact,host}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake,shard,exec,bind}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/bind
            - pkg: github.com/ducksplit/ducksplit/host
        catalog:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle,compact,host}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake,shard,exec,bind,catalog}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/catalog
        transfer:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle,compact,host}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake,shard,exec,bind,catalog,transfer,diff,columnar}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/transfer
            - pkg: github.com/ducksplit/ducksplit/internal/diff
            - pkg: github.com/ducksplit/ducksplit/internal/columnar
        duck:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle,compact,host}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake,shard,exec,bind,catalog,transfer,diff,columnar,duck}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/duck
        device:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle,compact,host,device}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake,shard,exec,bind,catalog,transfer,diff,columnar,duck,textfile,remotecache,confine,sqlparse,plansql,planner}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/device
            - pkg: github.com/ducksplit/ducksplit/internal/textfile
            - pkg: github.com/ducksplit/ducksplit/internal/remotecache
            - pkg: github.com/ducksplit/ducksplit/internal/confine
            - pkg: github.com/ducksplit/ducksplit/internal/sqlparse
            - pkg: github.com/ducksplit/ducksplit/internal/plansql
            - pkg: github.com/ducksplit/ducksplit/internal/planner
        kernels:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle,compact,host,device,kernels}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake,shard,exec,bind,catalog,transfer,diff,columnar,duck,textfile,remotecache,confine,sqlparse,plansql,planner}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/kernels
        source:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle,compact,host,device,kernels}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake,shard,exec,bind,catalog,transfer,diff,columnar,duck,textfile,remotecache,confine,sqlparse,plansql,planner,source}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/source
        plan-storage:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle,compact,host,device,kernels}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake,shard,exec,bind,catalog,transfer,diff,columnar,duck,textfile,remotecache,confine,sqlparse,plansql,planner,source,plan,storage,sparsefile}/**", "!${base-path}/*.go"]
          deny:
            - pkg: github.com/ducksplit/ducksplit/internal/plan
            - pkg: github.com/ducksplit/ducksplit/internal/storage
            - pkg: github.com/ducksplit/ducksplit/internal/sparsefile
        split:
          files: ["!$test", "!${base-path}/{cmd,examples,server,fleet,drivers,trickle,compact,host,device,kernels,split}/**", "!${base-path}/internal/{bench,fuzz,cli,tpch,laketable,selftest,lake,shard,exec,bind,catalog,transfer,diff,columnar,duck,textfile,remotecache,confine,sqlparse,plansql,planner,source,plan,storage,sparsefile}/**", "!${base-path}/*.go"]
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
          files: ["!$test", "!${base-path}/*.go", "!${base-path}/internal/{duck,transfer,diff,columnar,catalog,bench,fuzz}/**"]
          deny:
            - {pkg: github.com/duckdb, desc: go through internal/duck}
    misspell:
      locale: UK
      mode: restricted
      ignore-rules: [color, finalize, finalizes, finalized, synchronize, license, serialize, summarize]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
