# Instances are started, and nothing waits for them. Each is a thread of its own. It needs the stream SPAWN.
name: instances-without-synchronization
state: {log: {reducer: append}, id: {}}
triggers:
  - {name: spawned, stream: SPAWN, subject: spawn.instance, deliver: all, thread: 'message["id"]', input: message}
nodes:
  spawn: {publish: spawn.instance}
  next: {script: '{"log": ["next"]}'}
  work: {signal: work, response: '{"log": ["work"]}'}
edges:
  - from: START
    to: [spawn, work]
    route: '"work" if state.get("id") else [Send("spawn", {"id": id}) for id in ["one", "two"]]'
  - {from: spawn, to: next}
