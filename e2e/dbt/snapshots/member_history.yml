snapshots:
  - name: member_history
    relation: ref('members')
    config: { unique_key: code, strategy: timestamp, updated_at: changed }
