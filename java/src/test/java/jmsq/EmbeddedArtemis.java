package jmsq;

import java.io.Closeable;
import java.io.IOException;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.Queue;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;

/** A broker in this JVM, with no journal and no port. */
public final class EmbeddedArtemis implements Closeable {
  public static final String URL = "vm://7";

  private final EmbeddedActiveMQ broker = new EmbeddedActiveMQ();

  public EmbeddedArtemis(int maxDeliveries) throws Exception {
    broker
        .setConfiguration(
            new ConfigurationImpl()
                .setSecurityEnabled(false)
                .setPersistenceEnabled(false)
                .setJMXManagementEnabled(false)
                .addAcceptorConfiguration("vm", URL)
                .addAddressSetting(
                    "#", new AddressSettings().setMaxDeliveryAttempts(maxDeliveries)))
        .start();
  }

  public long depth(String name) {
    Queue queue = broker.getActiveMQServer().locateQueue(name);
    return queue == null ? 0 : queue.getMessageCount();
  }

  @Override
  public void close() throws IOException {
    try {
      broker.stop();
    } catch (Exception e) {
      throw new IOException(e);
    }
  }
}
