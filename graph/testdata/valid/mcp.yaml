name: mcp
state:
  messages: {reducer: messages}
  time: {type: string}
nodes:
  agent:
    llm: {url: "${LLM_URL}", model: small, tools: [files, code]}
  files:
    mcp: {command: [files-server, --port, 0], env: {ROOT: /srv, API_TOKEN: "${FILES_TOKEN}"}, prefix: files_}
  code:
    mcp: {url: "${CODE_URL}", headers: {Authorization: "Bearer ${CODE_TOKEN}"}, tools: [search, merge]}
    tool: {approve: true}
  clock:
    mcp: {url: "http://localhost:8000/mcp", tools: [now]}
    request: '{"zone": "UTC"}'
    response: '{"time": reply}'
edges:
  - {from: START, to: agent}
  - {from: agent, to: clock}
