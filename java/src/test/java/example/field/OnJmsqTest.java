package example.field;

import java.util.List;

/** The field cases on jmsq, which takes over although Artemis is on the class path. */
class OnJmsqTest extends FieldCases {
  @Override
  List<String> prepare(int maxDeliveries) throws Exception {
    sql(
        "SELECT jmsq.configure(name, max_deliveries => ?) FROM unnest('{audits,timesOut}'::text[]) name",
        maxDeliveries);
    return List.of();
  }

  @Override
  long depth(String name) throws Exception {
    return stored(name, "all").size();
  }

  @Override
  boolean isJmsq() {
    return true;
  }
}
