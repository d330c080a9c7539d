let session;

export default {
  name: ygg.id,
  manifest: { capabilities: ["hooks"] },
  setup(_api, context) {
    session = sessionOf(context);
  },
  hooks: {
    async afterRun({ snapshot }) {
      if (!snapshot?.parentAgentId) await askInTime("stop", session);
    },
  },
};
