package example.field;

import java.util.List;
import jmsq.EmbeddedArtemis;

/** The field cases on Artemis, which jmsq.enabled=false leaves in charge. */
class OnArtemisTest extends FieldCases {
  private EmbeddedArtemis broker;

  @Override
  List<String> prepare(int maxDeliveries) throws Exception {
    broker = closing(new EmbeddedArtemis(maxDeliveries));
    return List.of(
        "--jmsq.enabled=false",
        "--spring.artemis.mode=native",
        "--spring.artemis.broker-url=" + EmbeddedArtemis.URL + "?consumerWindowSize=0");
  }

  @Override
  long depth(String name) {
    return broker.depth(name);
  }

  @Override
  boolean isJmsq() {
    return false;
  }
}
