// The states that the server counts and filters by. Those with a tone need attention.
// `noun` is what is counted, and `lists` are the page's lists that bear on the state.

export const STATES = {
  waiting: {
    noun: "waiting pod", tone: "warn", lists: ["queue"],
    hint: "each with its cause",
  },
  failed: {
    noun: "failed GPU", tone: "bad", lists: ["cluster"],
    hint: "unhealthy or gone",
  },
  hot: {
    noun: "hot GPU", tone: "bad", lists: ["cluster"],
    hint: "busier than booked",
  },
  short: {
    noun: "short gang", tone: "bad", lists: ["gangs", "cluster"],
    hint: "below the minimum",
  },
  closed: {
    noun: "closed node", tone: "bad", lists: ["cluster"],
    hint: "taking no GPU pod",
  },
  under: {
    noun: "team", after: " under its share", tone: "warn", lists: ["teams", "cluster"],
    hint: "waiting for its due",
  },
  over: {
    noun: "team", after: " over its share", tone: "plain", lists: ["teams", "cluster"],
    hint: "on borrowed GPUs",
  },
  idle: {
    noun: "idle GPU", tone: "warn", lists: ["cluster"],
    hint: "booked, and not in use",
  },
  cordoned: {
    noun: "cordoned node", tone: "plain", lists: ["cluster"],
    hint: "taking no new pod",
  },
  tainted: {
    noun: "tainted node", tone: "plain", lists: ["cluster"],
    hint: "needing a toleration",
  },
  restricted: { noun: "GPU", after: " on tainted or cordoned nodes", lists: ["cluster"] },
  unoffered: { noun: "GPU", after: " not offered", lists: ["cluster"] },
  booked: { noun: "GPU", after: " with pods", lists: ["cluster"] },
};
