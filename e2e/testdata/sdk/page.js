// A chat page on useStream, as LangGraph's guides write one. page.test.js bundles and drives it.
import { useStream } from "@langchain/langgraph-sdk/react";
import { createElement as h, useState } from "react";
import { createRoot } from "react-dom/client";

const query = new URLSearchParams(location.search);

function Chat() {
  const [text, setText] = useState("");
  const [threadId, setThreadId] = useState(sessionStorage.getItem("thread"));
  const chat = useStream({
    apiUrl: query.get("url"),
    apiKey: query.get("key"),
    assistantId: "support",
    reconnectOnMount: true,
    fetchStateHistory: query.has("history"),
    threadId,
    onThreadId(id) {
      sessionStorage.setItem("thread", id);
      setThreadId(id);
    },
  });
  const typed = { messages: [{ type: "human", content: text }] };
  const button = (label, onClick) => h("button", { onClick }, label);

  function show(message) {
    const meta = chat.getMessagesMetadata(message);
    const checkpoint = meta?.firstSeenState?.parent_checkpoint;
    const other = meta?.branchOptions?.find((branch) => branch !== meta.branch);
    return h(
      "li",
      { key: message.id },
      h("p", null, `${message.type}: ${message.content}`.trim()),
      message.type === "human" && button("Edit", () => chat.submit(typed, { checkpoint })),
      message.type === "ai" && button("Regenerate", () => chat.submit(undefined, { checkpoint })),
      other && button("Other branch", () => chat.setBranch(other)),
    );
  }

  const request = chat.interrupt?.value?.action_requests?.[0];
  const approve = () => chat.submit(undefined, { command: { resume: { decisions: [{ type: "approve" }] } } });
  return h(
    "main",
    { "aria-busy": chat.isLoading },
    h("ol", null, chat.messages.map(show)),
    h("output", null, chat.toolProgress.map((tool) => `${tool.name} ${tool.state}`).join(", ")),
    request && button(`Approve ${request.name}`, approve),
    chat.error && h("div", { role: "alert" }, String(chat.error)),
    h("input", { value: text, onChange: (event) => setText(event.target.value) }),
    button("Send", () => chat.submit(typed)),
    button("Stop", () => chat.stop()),
  );
}

createRoot(document.getElementById("chat")).render(h(Chat));
