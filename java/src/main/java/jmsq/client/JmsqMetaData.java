package jmsq.client;

import jakarta.jms.ConnectionMetaData;
import java.util.Collections;
import java.util.Enumeration;
import jmsq.message.Codec;

/** The versions of the standard and of the provider. */
final class JmsqMetaData implements ConnectionMetaData {
  /** The build makes a second jar from this source, for the standard's older package. */
  private static final boolean IS_JAVAX = ConnectionMetaData.class.getName().startsWith("javax.");

  @Override
  public String getJMSVersion() {
    return getJMSMajorVersion() + "." + getJMSMinorVersion();
  }

  @Override
  public int getJMSMajorVersion() {
    return IS_JAVAX ? 2 : 3;
  }

  @Override
  public int getJMSMinorVersion() {
    return IS_JAVAX ? 0 : 1;
  }

  @Override
  public String getJMSProviderName() {
    return "jmsq";
  }

  @Override
  public String getProviderVersion() {
    return getProviderMajorVersion() + "." + getProviderMinorVersion();
  }

  @Override
  public int getProviderMajorVersion() {
    return 1;
  }

  @Override
  public int getProviderMinorVersion() {
    return 2;
  }

  @Override
  public Enumeration<String> getJMSXPropertyNames() {
    return Collections.enumeration(Codec.JMSX_PROPERTIES);
  }
}
