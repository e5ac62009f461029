// Services jetty | Services javac OUTPUT SOURCE...: says "ready", and works until it is ended.
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import javax.tools.ToolProvider;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.handler.AbstractHandler;

public class Services {
	static class Shelves extends AbstractHandler {
		@Override
		public void handle(String path, Request base, HttpServletRequest request, HttpServletResponse response)
			throws IOException {
			TreeMap<String, Double> prices = new TreeMap<>();
			for (int i = 0; i < 20; i++)
				prices.put(path + i, Math.random());
			response.getWriter().println(prices);
			base.setHandled(true);
		}
	}

	static void serve() throws Exception {
		Server server = new Server();
		ServerConnector connector = new ServerConnector(server);
		connector.setHost("127.0.0.1");
		server.addConnector(connector);
		server.setHandler(new Shelves());
		server.start();
		System.out.println("ready\n" + connector.getLocalPort());
		server.join();
	}

	public static void main(String[] arguments) throws Exception {
		if (arguments[0].equals("jetty"))
			serve();

		List<String> options = new ArrayList<>(List.of(arguments));
		options.set(0, "-d");
		options.addAll(0, List.of("-encoding", "utf-8"));
		System.out.println("ready");
		while (ToolProvider.getSystemJavaCompiler().run(null, null, null, options.toArray(new String[0])) == 0)
			continue;
	}
}
