rules:
  # act and actionlint, which run and check these workflows, both reject `uses: $/`.
  self-repository:
    disable: true
